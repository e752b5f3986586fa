"""Saving one action on a reading."""

from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from diagnosis.exceptions import Conflict, Refused
from diagnosis.models import Edit, Reading
from diagnosis.review import actions, changes, readings
from diagnosis.review.label_actions import LabelActions
from diagnosis.review.state import ReviewState
from labsite import audit
from labsite.models import User


@transaction.atomic
def apply(reading: Reading, user: User, data: Any) -> Reading:
    """Apply an action (see `actions`) once, and return the reading as it then is."""
    action = actions.parse(data)
    key, version, kind = action.pop("id"), action.pop("version"), action.pop("type")
    reading = readings.lock_for_writing(reading, user)
    if repeat := reading.edits.filter(key=key).first():
        # Only the answer was lost, unless the reading has moved on since.
        if reading.edits.filter(pk__gt=repeat.pk).exists():
            raise Conflict("already_applied", _("This change was saved, and others after it."))
        return reading
    require_version(reading, version)

    if kind == "undo":
        change = _take_reversal(reading, user, action["of"])
    else:
        editor = LabelActions(
            ReviewState(reading), user, confirms=readings.may_confirm(reading, user)
        )
        change = getattr(editor, kind)(**action)
    reversal = changes.write(reading, change)
    Edit.objects.create(
        reading=reading, key=key, author=user, reversal=None if kind == "undo" else reversal
    )
    if reading.kind != Reading.Kind.PRACTICE:
        audit.record(
            f"reading.{kind}", reading, site=reading.site, actor=user, before=reversal, after=change
        )
    return reading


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
