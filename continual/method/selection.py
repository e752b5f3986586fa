"""Chooses a site's replay buffer. It knows nothing of the models but what they once said."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from diagnosis.vision.analysis import Cell


class Reason(StrEnum):
    MISSED = "missed"
    NOTHING_DETECTED = "nothing_detected"
    DOUBT = "doubt"
    NOT_ANALYSED = "not_analysed"
    RANDOM = "random"
    ALL = "all"


@dataclass(frozen=True)
class Example:
    """A reviewed training field."""

    key: int
    positive: bool
    # From 0 to 1, before review. None until the field is analysed.
    confidence: float | None
    reason: Reason = Reason.DOUBT


@dataclass(frozen=True)
class BufferRule:
    most_fields: int = 125
    most_share: float = 0.5
    positive_share: float = 0.8


Selector = Callable[[Sequence[Example], BufferRule, int], dict[int, Reason]]


def confidence(cells: Sequence[Cell], threshold: float) -> float:
    """Give the least sure call's confidence: 0 at the threshold, and 1 at a score of 0 or 1."""
    return min((_sureness(cell.p_infected, threshold) for cell in cells), default=0.0)


def describe(
    key: int,
    parasites: Sequence[Sequence[float]],
    cells: Sequence[Cell],
    threshold: float,
    doubt_threshold: float,
) -> Example:
    """Describe a field from the reviewer's parasites (as boxes) and the models' cells.

    A parasite that the models did not even doubt has no low score to be found by, yet it is their
    worst mistake. Its field ranks first, with those in which they detected nothing.
    """
    shown = [cell.box for cell in cells if cell.p_infected >= min(threshold, doubt_threshold)]
    if not cells:
        return Example(key, bool(parasites), 0.0, Reason.NOTHING_DETECTED)
    if not all(any(_holds_centre(box, parasite) for box in shown) for parasite in parasites):
        return Example(key, True, 0.0, Reason.MISSED)
    return Example(key, bool(parasites), confidence(cells, threshold))


def least_confident(examples: Sequence[Example], rule: BufferRule, seed: int) -> dict[int, Reason]:
    ranked = sorted(examples, key=lambda e: (e.confidence is None, e.confidence or 0, -e.key))
    return {example.key: example.reason for example in _fill(ranked, rule)}


def at_random(examples: Sequence[Example], rule: BufferRule, seed: int) -> dict[int, Reason]:
    """Draw by a hash, so that a new field displaces one other and does not redraw them all."""
    ranked = sorted(examples, key=lambda e: hashlib.sha256(f"{seed}:{e.key}".encode()).digest())
    return {example.key: Reason.RANDOM for example in _fill(ranked, rule)}


def everything(examples: Sequence[Example], rule: BufferRule, seed: int) -> dict[int, Reason]:
    return {example.key: Reason.ALL for example in examples}


def nothing(examples: Sequence[Example], rule: BufferRule, seed: int) -> dict[int, Reason]:
    return {}


def _fill(ranked: list[Example], rule: BufferRule) -> list[Example]:
    """Where positives or negatives run short, the other kind takes their places."""
    size = min(rule.most_fields, int(len(ranked) * rule.most_share + 1e-9))
    positives = [example for example in ranked if example.positive]
    negatives = [example for example in ranked if not example.positive]
    chosen = positives[: max(round(size * rule.positive_share), size - len(negatives))]
    return chosen + negatives[: size - len(chosen)]


def _sureness(chance: float, threshold: float) -> float:
    room = 1 - threshold if chance >= threshold else threshold
    return abs(chance - threshold) / room if room else 0.0


def _holds_centre(box: Sequence[float], other: Sequence[float]) -> bool:
    x, y = (other[0] + other[2]) / 2, (other[1] + other[3]) / 2
    return box[0] <= x <= box[2] and box[1] <= y <= box[3]
