"""What stands between a reading and a signature."""

from typing import NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from diagnosis.models import Field
from diagnosis.review.label_actions import SINGLES_BEFORE_MANY
from diagnosis.review.state import ReviewState


class Blocker(NamedTuple):
    code: str
    message: str
    # The first field to look at, where there is one.
    field: int | None = None


def find(sheet: ReviewState) -> list[Blocker]:
    found = []
    kept = [each for each in sheet.fields.values() if not each.is_rejected]
    if n := len(sheet.undecided):
        text = ngettext("%(n)d suspect cell is undecided.", "%(n)d suspect cells are undecided.", n)
        found.append(Blocker("undecided", text % {"n": n}))
    if ids := [each.field.pk for each in kept if each.field.is_waiting]:
        text = ngettext(
            "%(n)d field is still being analysed.",
            "%(n)d fields are still being analysed.",
            len(ids),
        )
        found.append(Blocker("waiting", text % {"n": len(ids)}, ids[0]))
    if ids := [each.field.pk for each in kept if each.field.status == Field.Status.FAILED]:
        text = ngettext(
            "%(n)d field failed: retry or reject it.",
            "%(n)d fields failed: retry or reject them.",
            len(ids),
        )
        found.append(Blocker("failed", text % {"n": len(ids)}, ids[0]))
    if ids := [each.field.pk for each in kept if each.needs_review]:
        text = ngettext(
            "%(n)d field is flagged: keep or reject it.",
            "%(n)d fields are flagged: keep or reject them.",
            len(ids),
        )
        found.append(Blocker("flagged", text % {"n": len(ids)}, ids[0]))
    return found + unfounded_acceptance(sheet)


def unfounded_acceptance(sheet: ReviewState) -> list[Blocker]:
    """Cells were accepted in bulk, and the single confirmations behind that were taken back."""
    if sheet.confirmed_singly >= min(SINGLES_BEFORE_MANY, len(sheet.parasites)):
        return []
    message = _("Cells were accepted in bulk, so three must be confirmed one by one.")
    return [Blocker("confirm_singly", message)]
