"""Reopening a slide. Its signed result stands until an amendment is signed."""

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from diagnosis import lifecycle, rounds
from diagnosis.exceptions import Conflict
from diagnosis.lifecycle import Operation
from diagnosis.models import Label, Reading, Slide
from diagnosis.review import leases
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

    What was counted, marked or written since is dropped only with `discard_parasites`.
    """
    slide = Slide.objects.locked(slide.pk)
    lifecycle.require(Operation.CALL_OFF, slide, user)
    assert slide.result
    signed, now = slide.result.reading, rounds.first_reading(slide)
    found = _new_parasites(signed, now)
    if found and not discard_parasites:
        message = ngettext(
            "%(n)d parasite was found after signing. Keeping the result drops it.",
            "%(n)d parasites were found after signing. Keeping the result drops them.",
            found,
        )
        raise Conflict("parasites_found", message % {"n": found})
    if not discard_parasites and (_has_new_work(signed, now) or _was_read_blind(slide)):
        message = _(
            "A count, mark or comment was added after signing. Keeping the result drops it."
        )
        raise Conflict("parasites_found", message)
    lifecycle.perform(Operation.CALL_OFF, slide, user)
    after = {"parasites_dropped": found} if found else None
    audit.record("slide.amendment_called_off", slide, site=slide.site, actor=user, after=after)


def _new_parasites(before: Reading, now: Reading) -> int:
    """How many parasites a reading has, in photos or in its tallies, that the earlier one lacks."""
    confirmed = {"name": Label.Name.INFECTED, "source": Label.Source.REVIEWER}
    old, new = (
        set(r.labels.filter(**confirmed).values_list("field", "key")) for r in (before, now)
    )
    tallies = [(before.thick_count, now.thick_count), (before.manual_count, now.manual_count)]
    return len(new - old) + sum(
        max(0, (after or {}).get(kind, 0) - (earlier or {}).get(kind, 0))
        for earlier, after in tallies
        for kind in ("asexual", "gametocytes")
    )


def _has_new_work(before: Reading, now: Reading) -> bool:
    answers = [(getattr(before, name), getattr(now, name)) for name in Reading.ANSWERS]
    old, new = (set(r.marks.values_list("field", "key", "name", "stage")) for r in (before, now))
    return bool(new - old) or any(answer and answer != earlier for earlier, answer in answers)


def _was_read_blind(slide: Slide) -> bool:
    """Whether a second or third reader has worked on this amendment."""
    return slide.readings.filter(
        kind__in=[Reading.Kind.SECOND, Reading.Kind.THIRD], created_at__gte=slide.waiting_since
    ).exists()
