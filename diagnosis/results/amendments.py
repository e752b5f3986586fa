"""Reopening a slide. Its signed result stands until an amendment is signed."""

from django.db import transaction
from django.utils.translation import gettext as _

from diagnosis import rounds
from diagnosis.exceptions import Conflict
from diagnosis.models import Reading, Slide
from diagnosis.review import leases
from labsite import audit
from labsite.access import require_role
from labsite.models import Role, User

Cause = Slide.AmendmentCause


@transaction.atomic
def reopen(slide: Slide, user: User) -> Reading:
    """Amend a signed result, or take back one's signature while another reader is awaited."""
    require_role(user, slide.site, Role.REVIEWER)
    slide = Slide.objects.locked(slide.pk)
    if slide.state not in (Slide.State.SIGNED, Slide.State.SECOND, Slide.State.THIRD):
        raise Conflict("not_signed", _("This slide is not signed."))
    if slide.is_blinded_for(user):
        raise Conflict("blinded", _("Finish your blinded reading of this slide first."))
    leases.take(slide, user)  # Refuses while another reader is at work.
    reading = rounds.reopen(slide, Cause.REQUESTED, user)
    rounds.recount(slide)
    leases.take(slide, user)
    return reading


@transaction.atomic
def ask_for(slide: Slide, actor: User | None, cause: Slide.AmendmentCause = Cause.CHECK) -> None:
    """Put a signed slide back in the queue, as when a cross-check disagrees."""
    rounds.fields_changed(Slide.objects.locked(slide.pk), cause, actor)


@transaction.atomic
def call_off(slide: Slide, user: User) -> None:
    """Leave the signed result as it is, if nothing but a reviewer's wish reopened the slide."""
    require_role(user, slide.site, Role.REVIEWER)
    slide = Slide.objects.locked(slide.pk)
    if slide.state != Slide.State.OPEN or slide.amendment_cause != Cause.REQUESTED:
        raise Conflict("amendment_needed", _("This amendment cannot be called off."))
    leases.take(slide, user)
    rounds.close_open_readings(slide)
    slide.amendment_cause = ""
    slide.save(update_fields=["amendment_cause"])
    rounds.enter(slide, Slide.State.SIGNED)
    audit.record("slide.amendment_called_off", slide, site=slide.site, actor=user)
