"""Reasons and other free text that go with an action."""

from django.utils.translation import gettext as _

from diagnosis.exceptions import Refused
from diagnosis.models import Note, Slide
from labsite.models import User


def write(slide: Slide, kind: Note.Kind, text: str, author: User) -> Note:
    text = " ".join(text.replace("\0", "").split())
    if not text:
        raise Refused("note_required", _("This is required: %(what)s.") % {"what": kind.label})
    if len(text) > Note.MAX_LENGTH:
        message = _("Write at most %(limit)d characters.") % {"limit": Note.MAX_LENGTH}
        raise Refused("note_too_long", message)
    return Note.objects.create(
        site_id=slide.site_id, slide=slide, kind=kind, text=text, author=author
    )
