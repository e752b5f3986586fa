"""The shape of each action on a reading, as the bench and the API send it."""

from typing import Any

from django.utils.translation import gettext as _
from rest_framework import serializers

from diagnosis.exceptions import Refused
from diagnosis.models import Label, Note, Rejection, Species, Stage, StatedOutcome, Verdict
from diagnosis.review.changes import fields_of

MAX_CELLS_AT_ONCE = 5000
MAX_MANUAL_COUNT = 1_000_000
MAX_THICK_FIELDS = 10_000
# Every red cell infected, with several parasites each, stays below this.
MAX_PER_UL = 10_000_000
MAX_KEYS = 20
CELL = r"\A[0-9]{1,18}:(?:[0-9]{1,6}|a[0-9a-z]{1,23})\Z"
ACTION_ID = r"\A[0-9A-Za-z_-]{1,64}\Z"


def _cells() -> serializers.ListField:
    return serializers.ListField(
        child=serializers.RegexField(CELL), min_length=1, max_length=MAX_CELLS_AT_ONCE
    )


def _box() -> serializers.ListField:
    return serializers.ListField(child=serializers.IntegerField(), min_length=4, max_length=4)


class Action(serializers.Serializer):
    id = serializers.RegexField(ACTION_ID, help_text="Yours to choose. A repeat is applied once.")
    version = serializers.IntegerField(help_text="The reading's version as you last saw it.")
    type = serializers.CharField()


class LabelAction(Action):
    cells = _cells()
    name = serializers.ChoiceField(Label.Name.choices)
    stage = serializers.ChoiceField(Stage.choices, allow_blank=True, default="")


class CellsAction(Action):
    cells = _cells()


class AddAction(Action):
    cell = serializers.RegexField(r"\A[0-9]{1,18}:a[0-9a-z]{1,23}\Z")
    box = _box()
    name = serializers.ChoiceField(Label.Name.choices)
    stage = serializers.ChoiceField(Stage.choices, allow_blank=True, default="")


class BoxAction(Action):
    cell = serializers.RegexField(CELL)
    box = _box()


class VerdictAction(Action):
    field = serializers.IntegerField(min_value=1, max_value=10**18)
    name = serializers.ChoiceField(Verdict.Name.choices, allow_blank=True)
    reason = serializers.ChoiceField(Rejection.choices, allow_blank=True, default="")


class SpeciesAction(Action):
    species = serializers.ListField(child=serializers.ChoiceField(Species.choices), max_length=6)
    stages = serializers.DictField(
        child=serializers.ListField(child=serializers.ChoiceField(Stage.choices), max_length=4),
        required=False,
        help_text="The stages seen of each species. If left out, they stay as they are.",
    )


class CommentAction(Action):
    text = serializers.CharField(allow_blank=True, max_length=Note.MAX_LENGTH)


class Count(serializers.Serializer):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and (unknown := [key for key in data if key not in self.fields]):
            message = _("There is no input of this name.")
            raise serializers.ValidationError({name: [message] for name in unknown})
        return super().to_internal_value(data)


class ThickTotals(Count):
    fields = serializers.IntegerField(  # type: ignore[assignment]
        min_value=0, max_value=MAX_THICK_FIELDS, help_text="High-power fields examined."
    )
    white_cells = serializers.IntegerField(min_value=0, max_value=MAX_MANUAL_COUNT)
    asexual = serializers.IntegerField(min_value=0, max_value=MAX_MANUAL_COUNT)
    gametocytes = serializers.IntegerField(min_value=0, max_value=MAX_MANUAL_COUNT)
    stated = serializers.ChoiceField(
        StatedOutcome.choices, required=False, help_text="An outcome reported without its counts."
    )
    stated_per_ul = serializers.IntegerField(
        min_value=1, max_value=MAX_PER_UL, required=False, help_text="Only with `seen`."
    )

    def validate(self, count: dict[str, Any]) -> dict[str, Any]:
        if "stated_per_ul" in count and count.get("stated") != StatedOutcome.SEEN:
            message = _("A thick film has a density only when parasites were seen.")
            raise serializers.ValidationError({"stated_per_ul": [message]})
        return count


class ThickCountAction(Action):
    count = ThickTotals(allow_null=True)


class ThinTotals(Count):
    red_cells = serializers.IntegerField(min_value=1, max_value=MAX_MANUAL_COUNT)
    asexual = serializers.IntegerField(min_value=0, max_value=MAX_MANUAL_COUNT)
    gametocytes = serializers.IntegerField(min_value=0, max_value=MAX_MANUAL_COUNT)


class ManualCountAction(Action):
    count = ThinTotals(allow_null=True)


class UndoAction(Action):
    of = serializers.RegexField(ACTION_ID, help_text="The id of your latest action still in force.")


SHAPES: dict[str, type[Action]] = {
    "label": LabelAction,
    "dismiss": CellsAction,
    "accept": CellsAction,
    "clear": CellsAction,
    "add": AddAction,
    "box": BoxAction,
    "verdict": VerdictAction,
    "species": SpeciesAction,
    "manual_count": ManualCountAction,
    "thick_count": ThickCountAction,
    "comment": CommentAction,
    "undo": UndoAction,
}


def refuse_if_huge(data: Any, depth: int = 3) -> None:
    """Refuse an oversized action before a serializer spends memory on each of its items."""
    if isinstance(data, dict):
        too_many, items = len(data) > MAX_KEYS, list(data.values())
    elif isinstance(data, list):
        too_many, items = len(data) > MAX_CELLS_AT_ONCE, []
    else:
        return
    if too_many:
        message = _("An action takes at most %(n)d cells.") % {"n": MAX_CELLS_AT_ONCE}
        raise Refused("too_many_items", message)
    for item in items if depth else ():
        refuse_if_huge(item, depth - 1)


def fields_named(action: dict[str, Any]) -> set[int]:
    """Return the ids of the fields that a parsed action refers to."""
    single = [str(action[name]) for name in ("cell", "field") if name in action]
    return fields_of([*action.get("cells", []), *single])


def parse(data: Any) -> dict[str, Any]:
    kind = data.get("type") if isinstance(data, dict) else None
    if not isinstance(kind, str) or kind not in SHAPES:
        message = _("An action's type is one of: %(types)s.") % {"types": ", ".join(SHAPES)}
        raise Refused("invalid_action", message)
    shape = SHAPES[kind](data=data)
    if not shape.is_valid():
        message = _("These parts of the action are missing or invalid: %(parts)s.")
        raise Refused("invalid_action", message % {"parts": ", ".join(shape.errors)})
    return dict(shape.validated_data)
