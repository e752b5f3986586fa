"""Scores a thick-film bundle against labels. It needs no torch.

No public set has a negative slide, so false alarms are given for each field, not as a specificity.
"""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from diagnosis.training.labels.fields import UNSURE, LabelError, LabelledField
from diagnosis.training.labels.reading import read_fields
from diagnosis.training.metrics.evaluation import Report, rate
from diagnosis.training.metrics.pairing import boxes_of, match
from diagnosis.training.metrics.tables import format_rate, markdown_table
from diagnosis.vision.analysis import INFECTED, WHITE_CELL, Analysis
from diagnosis.vision.images import ImageError
from diagnosis.vision.pipeline import Analyser


@dataclass(frozen=True)
class ThickScore:
    fields: int = 0
    flagged: int = 0
    parasites: int = 0
    found: int = 0
    false_alarms: int = 0
    # Parasites among the suspects and the doubtful, which a reviewer would confirm.
    shown: int = 0
    # The rest count only in fields whose white cells are labelled.
    white_cells: int = 0
    white_cells_called: int = 0
    white_cells_shown: int = 0
    parasites_beside: int = 0
    shown_beside: int = 0

    def __add__(self, other: "ThickScore") -> "ThickScore":
        return ThickScore(*map(sum, zip(astuple(self), astuple(other), strict=True)))


def score_thick_field(field: LabelledField, analysis: Analysis, doubt: float) -> ThickScore:
    boxes = np.array([cell.box for cell in analysis.cells]).reshape(-1, 4)
    labels = np.array([cell.label for cell in analysis.cells], object)
    in_gallery = np.array([cell.p_infected >= doubt for cell in analysis.cells], bool)
    parasites, suspects = boxes_of(field, INFECTED), boxes[labels == INFECTED]
    right = match(parasites, suspects)
    shown = int(match(parasites, boxes[in_gallery]).sum())
    white, called = boxes_of(field, WHITE_CELL), boxes[labels == WHITE_CELL]
    white_shown = int(match(white, boxes[in_gallery | (labels == WHITE_CELL)]).sum())
    counts = (len(white), len(called), white_shown, len(parasites), shown)
    return ThickScore(
        1,
        bool(analysis.flags),
        len(parasites),
        int(right.sum()),
        int((~match(boxes_of(field, UNSURE), suspects[~right])).sum()),
        shown,
        *(counts if field.white_cells_labelled else ()),
    )


def summarise_thick(scores: Iterable[ThickScore]) -> Report:
    """`density_error` pools the fields as one slide, after a review by the labels."""
    total = sum(scores, ThickScore())
    reviewed = total.shown_beside * total.white_cells
    labelled = total.parasites_beside * total.white_cells_shown
    return {
        "sensitivity": rate(total.found, total.parasites),
        "false_alarms_per_field": total.false_alarms / total.fields if total.fields else None,
        "shown": rate(total.shown, total.parasites),
        "white_cells": {"labelled": total.white_cells, "counted": total.white_cells_called},
        "density_error": reviewed / labelled - 1 if labelled else None,
        "flagged": rate(total.flagged, total.fields),
    }


def evaluate_thick(analyser: Analyser, paths: list[Path]) -> dict[str, Report]:
    """A report for each label file, and one for all of them together."""
    scores: dict[str, list[ThickScore]] = {}
    for path in paths:
        scores[str(path)] = [_score(analyser, field) for field in read_fields(path)]
    if len(scores) > 1:
        scores["pooled"] = [score for each in scores.values() for score in each]
    return {name: summarise_thick(each) for name, each in scores.items()}


def thick_tables(reports: dict[str, Report]) -> str:
    header = ["Thick-film fields", "Parasites found", "False alarms a field", "In the gallery"]
    header += ["White cells, counted/labelled", "Density after review", "Flagged"]
    rows = [
        [
            name,
            format_rate(report["sensitivity"]),
            _or_undefined(report["false_alarms_per_field"], ".1f"),
            format_rate(report["shown"]),
            "{counted}/{labelled}".format(**report["white_cells"]),
            _or_undefined(report["density_error"], "+.0%"),
            format_rate(report["flagged"]),
        ]
        for name, report in reports.items()
    ]
    return markdown_table(header, rows)


def _score(analyser: Analyser, field: LabelledField) -> ThickScore:
    try:
        analysis = analyser.analyse_file(field.image.read_bytes())
    except (OSError, ImageError) as error:
        raise LabelError(f"{field.image}: {error}") from error
    return score_thick_field(field, analysis, analyser.bundle.doubt_threshold)


def _or_undefined(value: float | None, pattern: str) -> str:
    return "undefined" if value is None else format(value, pattern)
