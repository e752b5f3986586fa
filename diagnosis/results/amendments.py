"""Reopening a slide. Its signed result stands until an amendment is signed."""

from django.db import transaction
from django.utils.translation import ngettext

from diagnosis import lifecycle, rounds
from diagnosis.exceptions import Conflict
from diagnosis.lifecycle import Operation
from diagnosis.models import Reading, Result, Slide
from diagnosis.review import leases
from diagnosis.review.state import ReviewState
from labsite import audit
from labsite.models import User

Cause = Slide.AmendmentCause


@transaction.atomic
def reopen(slide: Slide, user: User) -> Reading:
    """Amend a signed result, or take back one's signature while another reader is awaited."""
    slide = Slide.objects.locked(slide.pk)
    lifecycle.perform(Operation.REOPEN, slide, user)
    leases.take(slide, user)
    return rounds.first_reading(slide)


@transaction.atomic
def ask_for(slide: Slide, actor: User | None, cause: Slide.AmendmentCause = Cause.CHECK) -> None:
    """Put a signed slide back in the queue, as when a cross-check disagrees."""
    lifecycle.changed(Slide.objects.locked(slide.pk), cause, actor)


@transaction.atomic
def call_off(slide: Slide, user: User, *, discard_parasites: bool = False) -> None:
    """Leave the signed result as it is, if nothing but a reviewer's wish reopened the slide.

    Parasites that were found since are dropped only with `discard_parasites`.
    """
    slide = Slide.objects.locked(slide.pk)
    lifecycle.require(Operation.CALL_OFF, slide, user)
    assert slide.result
    found = _new_parasites(slide.result, rounds.first_reading(slide))
    if found and not discard_parasites:
        message = ngettext(
            "%(n)d parasite was found after signing. Keeping the result drops it.",
            "%(n)d parasites were found after signing. Keeping the result drops them.",
            found,
        )
        raise Conflict("parasites_found", message % {"n": found})
    lifecycle.perform(Operation.CALL_OFF, slide, user)
    after = {"parasites_dropped": found} if found else None
    audit.record("slide.amendment_called_off", slide, site=slide.site, actor=user, after=after)


def _new_parasites(signed: Result, reading: Reading) -> int:
    """How many parasites a reading has, in photos or in its tallies, that the result lacks."""
    before, now = signed.reading, reading
    in_photos = len(_confirmed_cells(now) - _confirmed_cells(before))
    tallies = [(before.thick_count, now.thick_count), (before.manual_count, now.manual_count)]
    return in_photos + sum(
        max(0, (new or {}).get(kind, 0) - (old or {}).get(kind, 0))
        for old, new in tallies
        for kind in ("asexual", "gametocytes")
    )


def _confirmed_cells(reading: Reading) -> set[str]:
    fields = ReviewState(reading).fields.values()
    return {cell.ref for each in fields for cell in each.cells.values() if cell.is_parasite}
