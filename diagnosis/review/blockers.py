"""The reasons why a reading cannot be signed yet."""

from typing import NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from diagnosis.models import Reading
from diagnosis.review.label_actions import SINGLES_BEFORE_MANY
from diagnosis.review.state import ReviewState
from diagnosis.review.totals import CHECKED, FAILED, FLAGGED, REJECTED, WAITING


class Blocker(NamedTuple):
    code: str
    message: str
    # The first field to look at, where there is one.
    field: int | None = None


def find(state: ReviewState) -> list[Blocker]:
    found, totals = [], state.totals
    if n := len(totals.undecided):
        text = ngettext("%(n)d cell is undecided.", "%(n)d cells are undecided.", n)
        found.append(Blocker("undecided", text % {"n": n}))
    if ids := totals.field_ids(WAITING):
        text = ngettext(
            "%(n)d field is still being analysed.",
            "%(n)d fields are still being analysed.",
            len(ids),
        )
        found.append(Blocker("waiting", text % {"n": len(ids)}, ids[0]))
    if ids := totals.needed_ids(FAILED):
        text = ngettext(
            "%(n)d field failed: retry or reject it.",
            "%(n)d fields failed: retry or reject them.",
            len(ids),
        )
        found.append(Blocker("failed", text % {"n": len(ids)}, ids[0]))
    if ids := totals.needed_ids(FLAGGED):
        text = ngettext(
            "%(n)d field is flagged: keep or reject it.",
            "%(n)d fields are flagged: keep or reject them.",
            len(ids),
        )
        found.append(Blocker("flagged", text % {"n": len(ids)}, ids[0]))
    if state.reading.kind == Reading.Kind.FIELD_CHECK and not totals.field_ids(CHECKED, REJECTED):
        message = _("Look at every cell, then press “All cells checked”.")
        found.append(Blocker("not_checked", message, next(iter(totals.fields), None)))
    return found + unfounded_acceptance(state)


def unfounded_acceptance(state: ReviewState) -> list[Blocker]:
    """Block cells accepted in bulk if the single confirmations that allowed it were taken back."""
    totals = state.totals
    if totals.sum("confirmed_singly") >= min(SINGLES_BEFORE_MANY, totals.parasites):
        return []
    message = _("Cells were accepted in bulk, so three must be confirmed one by one.")
    return [Blocker("confirm_singly", message)]
