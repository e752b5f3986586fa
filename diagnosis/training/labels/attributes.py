"""Reads the attributes that tools such as CVAT put on a box, which may change its class."""

import re
from collections.abc import Mapping
from dataclasses import replace

from diagnosis.training.labels.classes import plain
from diagnosis.training.labels.fields import UNSURE, LabelledCell
from diagnosis.training.labels.problems import Fault, quote
from diagnosis.vision.analysis import INFECTED, UNINFECTED

# What tools write for their own use.
OF_THE_TOOL = {"occluded", "rotation", "track id", "keyframe", "truncated", "z order", "outside"}
YES = {"true", "1", "yes", "y", "oui", "positive", "on"}
NO = {"false", "0", "no", "n", "non", "negative", "off"}
NOT_GIVEN = {"", "none", "null", "n/a", "na", "undefined", "unspecified", "[]"}
MAY_MEAN_INFECTED = re.compile(
    "infect|parasit|malari|palu|plasmod|stage|stade|species|falcip|vivax"
)


def apply(
    cell: LabelledCell, name: str, value: object, vocabulary: Mapping[str, tuple[str, str]]
) -> LabelledCell | None:
    """Return the cell as one attribute makes it, or None if the attribute is of no known use."""
    key, text = plain(name), plain(str(value))
    if key in OF_THE_TOOL or text in NOT_GIVEN:
        return cell
    ticked = vocabulary.get(key) if text in YES | NO else None
    if meaning := vocabulary.get(f"{key}:{text}") or (
        ticked if text in YES else vocabulary.get(text)
    ):
        label, stage = meaning
        if cell.label in (UNINFECTED, label) or label == UNSURE:
            return replace(cell, label=label, stage=stage or cell.stage * (label == cell.label))
        if cell.label == UNSURE:
            return cell
    elif text in NO:
        if ticked != (cell.label, ""):
            return cell
    elif cell.label != UNINFECTED or not (text in YES or MAY_MEAN_INFECTED.search(key + text)):
        return None
    else:
        raise Fault(
            f"The attribute {quote(name)} is {quote(value)}, which may change the cell's class. "
            f"Say what it means with --class {quote(f'{name}:{value}={INFECTED}')}, "
            "or use --ignore-attribute."
        )
    raise Fault(f"The attribute {quote(name)} is {quote(value)}, but the cell is {cell.label}.")
