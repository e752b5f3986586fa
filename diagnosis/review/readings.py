"""Opening a reading, and who may write to it."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext as _

from diagnosis import lifecycle, rounds
from diagnosis.exceptions import Conflict, Forbidden
from diagnosis.models import Label, Reading, Slide
from diagnosis.review import leases
from labsite import audit
from labsite.access import has_role, require_role
from labsite.models import Role, User

Kind = Reading.Kind
NEXT_KIND: dict[str, Kind] = {Slide.State.SECOND: Kind.SECOND, Slide.State.THIRD: Kind.THIRD}


def took_part(user: User) -> Q:
    """Matches slides in whose present round `user` signed, or saw the first reading's work."""
    this_round = Reading.objects.filter(slide=OuterRef("pk"), round=OuterRef("round"))
    labelled = Exists(Label.objects.filter(reading=OuterRef("pk"), author=user))
    viewers = Reading.viewers.through.objects.filter(reading=OuterRef("pk"), user=user)
    signed = Q(kind__in=Reading.DIAGNOSTIC, finished_by=user)
    return Q(Exists(this_round.filter(signed | Q(labelled | Exists(viewers), kind=Kind.FIRST))))


def record_viewer(reading: Reading, user: User) -> None:
    """Remember that `user` saw a first reading, which bars them from reading the slide blind.

    A reading that nobody has worked on shows only the models' cells, and bars nobody.
    """
    has_work = reading.version > 0 or reading.round > 1
    if reading.kind == Kind.FIRST and has_work and not reading.finished_at:
        viewers = Reading.viewers.through.objects
        if not viewers.filter(reading=reading, user=user).exists():
            reading.viewers.add(user)


@transaction.atomic
def open_slide(slide: Slide, user: User) -> Reading:
    """Lease a slide in the queue, and give the reading that it needs from this person."""
    slide = Slide.objects.locked(slide.pk)
    lifecycle.require(lifecycle.Operation.READ, slide, user)
    if slide.state == Slide.State.OPEN:
        if slide.is_blinded_for(user):
            raise Conflict("blinded", _("Finish your blinded reading of this slide first."))
        leases.take(slide, user)
        reading = rounds.first_reading(slide)
        record_viewer(reading, user)
        return reading

    if not has_role(user, slide.site, Role.REVIEWER):
        raise Forbidden("reviewer_only", _("Only a reviewer can do this."))
    if Slide.objects.filter(took_part(user), pk=slide.pk).exists():
        raise Conflict("same_reader", _("You have read this slide. It needs another reviewer."))
    leases.take(slide, user)
    own = slide.readings.filter(kind=NEXT_KIND[slide.state], reader=user)
    if started := own.filter(round=slide.round).first():
        return started
    earlier = own.order_by("round").last()
    reading = start(slide, NEXT_KIND[slide.state], user, [] if slide.hides_model else None)
    if earlier:
        rounds.copy_work(earlier, reading)
    return reading


def start(
    slide: Slide, kind: Kind, reader: User, field_ids: Sequence[int] | None = None
) -> Reading:
    """Create a private reading. With `field_ids=[]` it has no photos, and is of the glass."""
    return Reading.objects.create(
        site_id=slide.site_id,
        slide=slide,
        round=slide.round,
        kind=kind,
        reader=reader,
        field_ids=None if field_ids is None else list(field_ids),
    )


def lock_for_writing(reading: Reading, user: User) -> Reading:
    """Lock the slide, renew the lease and reload the reading, if `user` may change it."""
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
    """Whether the user's labels are decisions. In practice anyone's are, as no patient is hurt."""
    return reading.kind == Kind.PRACTICE or has_role(user, reading.site, Role.REVIEWER)


def species_proposer(reading: Reading) -> User | None:
    """Who last named the species of an open reading, if that person cannot sign it."""
    edit = reading.edits.filter(reversal__reading__has_key="species").order_by("pk").last()
    return edit.author if edit and not may_confirm(reading, edit.author) else None


@transaction.atomic
def hand_over(reading: Reading, user: User) -> None:
    """Mark a microscopist's part as done, so that "Next" offers the slide to reviewers only."""
    reading = lock_for_writing(reading, user)
    if reading.kind == Kind.FIRST:
        Slide.objects.filter(pk=reading.slide_id).update(handed_over=True)
        leases.release(reading.slide, user)
        audit.record("slide.handed_over", reading.slide, site=reading.site, actor=user)
