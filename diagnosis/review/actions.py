"""The shape of each action on a reading, as the bench and the API send it."""

from typing import Any

from django.utils.translation import gettext as _
from rest_framework import serializers

from diagnosis.exceptions import Refused
from diagnosis.models import Label, Rejection, Species, Stage, Verdict

MAX_CELLS_AT_ONCE = 5000
MAX_MANUAL_COUNT = 1_000_000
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


class PageAction(Action):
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
    field = serializers.IntegerField()
    name = serializers.ChoiceField(Verdict.Name.choices, allow_blank=True)
    reason = serializers.ChoiceField(Rejection.choices, allow_blank=True, default="")


class SpeciesAction(Action):
    species = serializers.ListField(child=serializers.ChoiceField(Species.choices), max_length=6)


class ManualCount(serializers.Serializer):
    red_cells = serializers.IntegerField(min_value=1, max_value=MAX_MANUAL_COUNT)
    asexual = serializers.IntegerField(min_value=0, max_value=MAX_MANUAL_COUNT)
    gametocytes = serializers.IntegerField(min_value=0, max_value=MAX_MANUAL_COUNT)


class ManualCountAction(Action):
    count = ManualCount(allow_null=True)


class UndoAction(Action):
    of = serializers.RegexField(ACTION_ID, help_text="The id of your latest action still in force.")


SHAPES: dict[str, type[Action]] = {
    "label": LabelAction,
    "dismiss": PageAction,
    "accept": PageAction,
    "add": AddAction,
    "box": BoxAction,
    "verdict": VerdictAction,
    "species": SpeciesAction,
    "manual_count": ManualCountAction,
    "undo": UndoAction,
}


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
