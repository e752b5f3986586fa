"""Opening a reading, and who may write to it."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext as _

from diagnosis import rounds
from diagnosis.exceptions import Conflict, Forbidden
from diagnosis.models import Label, Reading, Slide
from diagnosis.review import leases
from labsite import audit
from labsite.access import has_role, require_role
from labsite.models import Role, User

Kind = Reading.Kind
NEXT_KIND: dict[str, Kind] = {Slide.State.SECOND: Kind.SECOND, Slide.State.THIRD: Kind.THIRD}


def took_part(user: User) -> Q:
    """Matches slides in whose present round `user` signed, or gave a first reading's label."""
    this_round = Reading.objects.filter(slide=OuterRef("pk"), round=OuterRef("round"))
    labelled = Exists(Label.objects.filter(reading=OuterRef("pk"), author=user))
    signed = Q(kind__in=Reading.DIAGNOSTIC, finished_by=user)
    return Q(Exists(this_round.filter(signed | Q(labelled, kind=Kind.FIRST))))


@transaction.atomic
def open_slide(slide: Slide, user: User) -> Reading:
    """Lease a slide in the queue, and give the reading that it needs from this person."""
    require_role(user, slide.site, Role.MICROSCOPIST)
    slide = Slide.objects.locked(slide.pk)
    if slide.state not in Slide.QUEUED:
        raise Conflict("not_in_queue", _("This slide is no longer in the queue."))
    if slide.state == Slide.State.OPEN:
        if slide.is_blinded_for(user):
            raise Conflict("blinded", _("Finish your blinded reading of this slide first."))
        leases.take(slide, user)
        return rounds.first_reading(slide)

    if not has_role(user, slide.site, Role.REVIEWER):
        raise Forbidden("reviewer_only", _("Only a reviewer can do this."))
    if Slide.objects.filter(took_part(user), pk=slide.pk).exists():
        raise Conflict("same_reader", _("You have read this slide. It needs another reviewer."))
    leases.take(slide, user)
    own = slide.readings.filter(kind=NEXT_KIND[slide.state], reader=user)
    if reading := own.filter(round=slide.round).first():
        return reading
    earlier = own.order_by("round").last()
    reading = start(slide, NEXT_KIND[slide.state], user)
    if earlier:
        rounds.copy_work(earlier, reading)
    return reading


def start(
    slide: Slide, kind: Kind, reader: User, field_ids: Sequence[int] | None = None
) -> Reading:
    """A reading of one's own, from the models' cells alone. It changes nobody else's."""
    return Reading.objects.create(
        site_id=slide.site_id,
        slide=slide,
        round=slide.round,
        kind=kind,
        reader=reader,
        field_ids=None if field_ids is None else list(field_ids),
    )


def lock_for_writing(reading: Reading, user: User) -> Reading:
    """A fresh copy under the slide's lock, if `user` may change it. It renews their lease."""
    require_role(user, reading.site, Role.MICROSCOPIST)
    slide = Slide.objects.locked(reading.slide_id)
    reading = Reading.objects.get(pk=reading.pk)
    reading.slide, reading.site = slide, slide.site
    if reading.reader_id not in (None, user.pk):
        raise Forbidden("not_yours", _("This is someone else's reading."))
    if reading.finished_at:
        raise Conflict("finished", _("This reading is closed: it was signed or replaced."))
    if reading.is_diagnostic:
        leases.take(slide, user)
    return reading


def may_confirm(reading: Reading, user: User) -> bool:
    """A trainee has a reviewer's tools in practice, where nothing reaches a patient."""
    return reading.kind == Kind.PRACTICE or has_role(user, reading.site, Role.REVIEWER)


@transaction.atomic
def hand_over(reading: Reading, user: User) -> None:
    """A microscopist has done their part: "Next" now offers the slide to reviewers only."""
    reading = lock_for_writing(reading, user)
    if reading.kind == Kind.FIRST:
        Slide.objects.filter(pk=reading.slide_id).update(handed_over=True)
        leases.release(reading.slide, user)
        audit.record("slide.handed_over", reading.slide, site=reading.site, actor=user)
