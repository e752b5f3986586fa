"""Joins a box drawn round a parasite to the box of the red cell that it is in."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from diagnosis.training.labels.fields import UNSURE, LabelledCell
from diagnosis.vision.analysis import INFECTED, UNINFECTED

# The share of a parasite's box that must lie in its host's. Boxes of neighbours overlap less.
INSIDE = 0.8
RANKS = {UNINFECTED: 0, UNSURE: 1, INFECTED: 2}


def join_to_hosts(cells: Sequence[LabelledCell]) -> tuple[LabelledCell, ...]:
    """Return one cell for each red cell, infected if any box inside it says so."""
    marks = [index for index, cell in enumerate(cells) if RANKS.get(cell.label)]
    # With no red cell boxed, as in a thick film, boxes that overlap are separate parasites.
    if not marks or all(cell.label != UNINFECTED for cell in cells):
        return tuple(cells)
    boxes = np.array([cell.box for cell in cells], float)
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    middles = (boxes[:, 2:] + boxes[:, :2]) / 2
    is_host = np.array([cell.label in RANKS for cell in cells])
    joined = dict(enumerate(cells))
    for index in sorted(marks, key=lambda index: areas[index]):
        sides = np.minimum(boxes[:, 2:], boxes[index, 2:]) - np.maximum(
            boxes[:, :2], boxes[index, :2]
        )
        is_host[index] = False
        holds = is_host & (np.prod(sides.clip(0), axis=1) > INSIDE * areas[index])
        if not holds.any():
            continue
        distances = np.hypot(*(middles - middles[index]).T)
        host = int(np.where(holds, distances, np.inf).argmin())
        decisive = max(joined[host], joined.pop(index), key=precedence)
        joined[host] = replace(decisive, box=cells[host].box)
    return tuple(joined.values())


def precedence(cell: LabelledCell) -> tuple[int, bool, bool]:
    """Rank two labels of one cell. With an asexual parasite beside a gametocyte, it is counted."""
    return RANKS.get(cell.label, 0), bool(cell.stage), cell.stage != "gametocyte"
