"""Saving one action on a reading."""

from typing import Any, NamedTuple

from django.db import transaction
from django.utils.translation import gettext as _

from diagnosis import rounds
from diagnosis.exceptions import Conflict, Refused
from diagnosis.models import Edit, Reading, Slide, Verdict
from diagnosis.review import actions, changes, queue, readings, sharing, totals_cache
from diagnosis.review.label_actions import LabelActions
from diagnosis.review.state import ReviewState
from diagnosis.review.totals import Totals
from labsite import audit
from labsite.models import User


class Applied(NamedTuple):
    """The outcome of an action. `state` holds only the fields that the action touched."""

    reading: Reading
    totals: Totals
    state: ReviewState
    changed_cells: list[str]
    # Others than `changed_cells` are affected: a new page is asked about, or cells passed between
    # overlapping photos.
    recounted: bool = False


@transaction.atomic
def apply(reading: Reading, user: User, data: Any) -> Applied:
    """Apply an action (see `actions`). Sending the same action again changes nothing."""
    action = actions.parse(data)
    key, version, kind = action.pop("id"), action.pop("version"), action.pop("type")
    reading = readings.lock_for_writing(reading, user)
    totals = totals_cache.load(reading)
    if repeat := reading.edits.filter(key=key).first():
        # Only the answer was lost, unless the reading has moved on since.
        if reading.edits.filter(pk__gt=repeat.pk).exists():
            raise Conflict("already_applied", _("This change was saved, and others after it."))
        state = ReviewState(reading, changes.fields_of(repeat.cells))
        return Applied(reading, totals, state, repeat.cells, recounted=True)
    require_version(reading, version)
    asked = totals.asked.keys()

    before = ReviewState(reading, actions.fields_named(action))
    if kind == "undo":
        change = _take_reversal(reading, user, action["of"])
    else:
        rules = LabelActions(before, totals, user, confirms=readings.may_confirm(reading, user))
        change = getattr(rules, kind)(**action)
    rejects = kind == "verdict" and action["name"] == Verdict.Name.REJECTED
    if rejects and (labels := sharing.handed_on(reading, action["field"])):
        change["labels"] = labels
    reversal = changes.write(reading, change)
    cells = list(change.get("labels", {}))
    Edit.objects.create(
        reading=reading,
        key=key,
        author=user,
        cells=cells,
        reversal=None if kind == "undo" else reversal,
    )
    readings.record_viewer(reading, user)
    if reading.kind != Reading.Kind.PRACTICE:
        audit.record(
            f"reading.{kind}", reading, site=reading.site, actor=user, before=reversal, after=change
        )

    touched = changes.fields_of([*cells, *change.get("verdicts", {})])
    state = ReviewState(reading, touched)
    recounted = {pk for pk, each in state.left_out.items() if each != before.left_out[pk]}
    if recounted - touched:
        state = ReviewState(reading, touched | recounted)
    totals = Totals(reading, (totals.fields | state.totals.fields).values())
    totals_cache.save(totals)
    queue.follow_count(totals)
    return Applied(reading, totals, state, cells, bool(recounted) or asked != totals.asked.keys())


def set_counts(slide: Slide, user: User, **counts: dict[str, Any] | None) -> None:
    """Write totals to the first reading of a locked, open slide, from outside its review.

    The reading's version goes up, so whoever has it open must look again before they sign.
    """
    reading = rounds.first_reading(slide)
    reading.slide = slide
    for name, count in counts.items():
        change = changes.Change(reading={name: count})
        before = changes.write(reading, change)
        audit.record(
            f"reading.{name}", reading, site=slide.site, actor=user, before=before, after=change
        )
    # An undo of an earlier action would drop these totals unseen.
    reading.edits.update(reversal=None)
    readings.record_viewer(reading, user)
    queue.follow_count(totals_cache.load(reading))


def require_version(reading: Reading, version: int) -> None:
    if version != reading.version:
        raise Conflict("stale", _("This slide was changed elsewhere since you loaded it."))


def _take_reversal(reading: Reading, user: User, key: str) -> changes.Change:
    latest = reading.edits.filter(reversal__isnull=False).order_by("pk").last()
    if (
        latest is None
        or latest.reversal is None
        or (latest.key, latest.author_id) != (key, user.pk)
    ):
        raise Refused("cannot_undo", _("Only your own latest change can be undone."))
    reversal: changes.Change = latest.reversal
    latest.reversal = None
    latest.save(update_fields=["reversal"])
    return reversal
