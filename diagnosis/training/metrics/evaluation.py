"""Scores a bundle against labels, by cell and by image. It needs no torch."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.stats import binomtest, mannwhitneyu
from tqdm import tqdm

from diagnosis.training.data.single_cells import SingleCell, read_single_cells
from diagnosis.training.labels.fields import UNSURE, LabelError, LabelledCell, LabelledField
from diagnosis.training.labels.reading import holds_fields, read_fields
from diagnosis.training.metrics.guesses import Guesses, count_guesses
from diagnosis.training.metrics.pairing import boxes_of as boxes_of
from diagnosis.training.metrics.pairing import counts_red_cells, infected_cells, match
from diagnosis.vision.analysis import ARTEFACT, INFECTED, RED_CELL_LABELS, WHITE_CELL, Analysis
from diagnosis.vision.arrays import Array, Boxes
from diagnosis.vision.boxes import centres, sizes
from diagnosis.vision.crops import single_cell_crop
from diagnosis.vision.images import ImageError, Picture
from diagnosis.vision.lit_area import find_lit_area
from diagnosis.vision.pipeline import Analyser

Report = dict[str, Any]
LOOKALIKES = (WHITE_CELL, ARTEFACT)


@dataclass(frozen=True)
class Confusion:
    found: int = 0
    missed: int = 0
    false_alarms: int = 0
    cleared: int = 0

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @classmethod
    def of(cls, truth: Array, called: Array) -> "Confusion":
        pairs = (truth & called, truth & ~called, ~truth & called, ~truth & ~called)
        return cls(*(int(pair.sum()) for pair in pairs))

    def rates(self) -> Report:
        return {
            "accuracy": rate(self.found + self.cleared, sum(astuple(self))),
            "sensitivity": rate(self.found, self.found + self.missed),
            "specificity": rate(self.cleared, self.cleared + self.false_alarms),
        }


@dataclass(frozen=True)
class FieldScore:
    cells: Confusion
    # The same for the gallery: suspects, doubtful cells and white cells.
    shown: Confusion
    # Signed, as a share of the labelled count. None where no red cell is labelled.
    count_error: float | None
    flagged: bool
    guesses: Guesses = dataclasses.field(default_factory=Counter)
    # How many of each of LOOKALIKES were called infected, and were not.
    lookalikes: Counter[tuple[str, bool]] = dataclasses.field(default_factory=Counter)


def rate(count: int, total: int) -> Report:
    """A share with its 95% Wilson interval. Of nothing, it is undefined."""
    if not total:
        return {"count": 0, "total": 0, "value": None, "interval": None}
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return {
        "count": count,
        "total": total,
        "value": count / total,
        "interval": [float(low), float(high)],
    }


def count_calls(field: LabelledField, called: Boxes) -> Confusion:
    """Any call that is on no infected cell is a false alarm, be it on debris or an unboxed cell."""
    infected = boxes_of(field, INFECTED)
    right = match(infected, called)
    false_alarms = int((~match(boxes_of(field, UNSURE), called[~right])).sum())
    cleared = max(field.red_cells - len(infected) - false_alarms, 0)
    return Confusion(int(right.sum()), len(infected) - int(right.sum()), false_alarms, cleared)


def score_field(field: LabelledField, analysis: Analysis, doubt_threshold: float) -> FieldScore:
    """Where a field's healthy cells are not labelled, the analysis's own count stands in."""
    boxes = np.array([cell.box for cell in analysis.cells]).reshape(-1, 4)
    labels = np.array([cell.label for cell in analysis.cells], object)
    called = labels == INFECTED
    shown = np.array([cell.p_infected >= doubt_threshold for cell in analysis.cells], bool)
    shown |= labels == WHITE_CELL
    counted = counts_red_cells(field)
    if not counted:
        parasites = [LabelledCell(tuple(box), INFECTED) for box in infected_cells(field, boxes)]
        others = [cell for cell in field.cells if cell.label != INFECTED]
        count = max(analysis.red_cells, len(parasites))
        field = replace(field, cells=(*parasites, *others), red_cell_count=count)
    false_calls = boxes[called][~match(boxes_of(field, INFECTED), boxes[called])]
    return FieldScore(
        count_calls(field, boxes[called]),
        count_calls(field, boxes[shown]),
        analysis.red_cells / field.red_cells - 1 if counted and field.red_cells else None,
        bool(analysis.flags),
        count_guesses(field, boxes, np.array([cell.guess for cell in analysis.cells], object)),
        Counter(
            (label, bool(is_called))
            for label in LOOKALIKES
            for is_called in match(false_calls, boxes_of(field, label))
        ),
    )


def score_fields(analyser: Analyser, fields: Iterable[LabelledField]) -> list[FieldScore]:
    scores = []
    for field in tqdm(fields, "fields", leave=False, disable=None):
        try:
            picture, seen = analyser.observe_file(field.image.read_bytes())
        except (OSError, ImageError) as error:
            raise LabelError(f"{field.image}: {error}") from error
        analysis = analyser.decide(picture, seen)
        score = score_field(field, analysis, analyser.bundle.doubt_threshold)
        if field.red_cell_count:
            share = _whole_red_cells(picture, analysis) / field.red_cell_count
            score = replace(score, count_error=share - 1)
        scores.append(score)
    return scores


def _whole_red_cells(picture: Picture, analysis: Analysis) -> int:
    """The red cells that an eyepiece's rim does not cut, which are all that a hand count takes."""
    boxes = np.array([cell.box for cell in analysis.cells if cell.label in RED_CELL_LABELS])
    if find_lit_area(picture.pixels)[1] is None or not len(boxes):
        return len(boxes)
    # The rim is where the light has halved. The lit area's own outline lies well inside it.
    light = picture.pixels.max(2)
    lit = (light > np.percentile(light, 99) / 2).astype(np.uint8)
    disc = max(
        cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea
    )
    rim = (cv2.convexHull(disc) / picture.scale).astype(np.float32)
    radius = np.median(sizes(boxes)) / 2
    return sum(
        cv2.pointPolygonTest(rim, middle, True) > radius for middle in centres(boxes).tolist()
    )


def summarise_fields(scores: list[FieldScore]) -> Report:
    infected = np.array([s.cells.found + s.cells.missed > 0 for s in scores], bool)
    called = np.array([s.cells.found + s.cells.false_alarms > 0 for s in scores], bool)
    errors = np.array([s.count_error for s in scores if s.count_error is not None])
    lookalikes = sum((score.lookalikes for score in scores), Counter())
    return {
        "cell": sum((score.cells for score in scores), Confusion()).rates(),
        "shown": sum((score.shown for score in scores), Confusion()).rates(),
        "image": Confusion.of(infected, called).rates(),
        "count_error": float(np.abs(errors).mean()) if len(errors) else None,
        "count_bias": float(errors.mean()) if len(errors) else None,
        "flagged": rate(sum(score.flagged for score in scores), len(scores)),
        "called_infected": {
            label: rate(lookalikes[label, True], lookalikes[label, True] + lookalikes[label, False])
            for label in LOOKALIKES
        },
    }


def summarise_set(scores: list[FieldScore]) -> Report:
    """With the confusion matrix, which pooled and composed fields go without."""
    guesses: dict[str, dict[str, int]] = defaultdict(dict)
    for (label, guess), count in sum((score.guesses for score in scores), Counter()).items():
        guesses[label][guess] = count
    return summarise_fields(scores) | {"guesses": dict(guesses)}


def single_cell_probabilities(analyser: Analyser, cells: list[SingleCell]) -> Array:
    return analyser.look(np.stack([single_cell_crop(cell.pixels()) for cell in cells]))


def summarise_single_cells(analyser: Analyser, cells: list[SingleCell]) -> Report:
    truth = np.array([cell.infected for cell in cells])
    probabilities = analyser.bundle.calibration.p_single_cell(
        single_cell_probabilities(analyser, cells)
    )
    bins = np.minimum(probabilities * 15, 14).astype(int)
    return {
        "cell": Confusion.of(truth, probabilities >= 0.5).rates(),
        "auc": _auc(probabilities[truth], probabilities[~truth]),
        "calibration_error": float(
            np.abs(np.bincount(bins, probabilities - truth)).sum() / len(truth)
        ),
    }


def _auc(infected: Array, healthy: Array) -> float | None:
    pairs = len(infected) * len(healthy)
    return float(mannwhitneyu(infected, healthy).statistic / pairs) if pairs else None


def evaluate(analyser: Analyser, paths: list[Path]) -> dict[str, Report]:
    """A report for each label file or set of single cells, and one for all the fields together."""
    reports, scores = {}, {}
    for path in paths:
        if holds_fields(path):
            scores[path] = score_fields(analyser, read_fields(path))
            reports[str(path)] = summarise_set(scores[path])
        else:
            reports[str(path)] = summarise_single_cells(analyser, read_single_cells(path))
    if len(scores) > 1:
        reports["pooled"] = summarise_fields([score for each in scores.values() for score in each])
    return reports
