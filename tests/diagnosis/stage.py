"""Overlapping views of one drawn film, analysed as the drawing's truth."""

from dataclasses import replace
from functools import cache

import numpy as np

from diagnosis.vision.analysis import INFECTED, RED_CELL_LABELS
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis import lab

WIDTH, HEIGHT = 360, 280


@cache
def film(seed=1):
    return draw_field(seed, red_cells=420, infected=40, cell_size=24, white_cells=2, platelets=30)


def seen_from(left, top, seed=1):
    """The cells whose centres a view holds, by their place in the drawing."""
    return {
        index: cell
        for index, cell in enumerate(film(seed).cells)
        if left <= (cell.box[0] + cell.box[2]) / 2 < left + WIDTH
        and top <= (cell.box[1] + cell.box[3]) / 2 < top + HEIGHT
    }


def view(left, top, seed=1):
    """A view's pixels and cells. Its edges cut boxes, as they do the detector's."""
    corner, far = (left, top) * 2, (WIDTH, HEIGHT) * 2
    cells = [
        replace(
            cell,
            box=tuple(np.subtract(cell.box, corner).clip(0, far).tolist()),
            p_infected=0.95 if cell.label == INFECTED else 0.01,
        )
        for cell in seen_from(left, top, seed).values()
    ]
    return np.ascontiguousarray(film(seed).pixels[top : top + HEIGHT, left : left + WIDTH]), cells


def photograph(site, user, left, top, **options):
    return lab.store_drawing(site, user, *view(left, top), **options)


def truth(*corners):
    """The red cells and the parasites that these views show between them."""
    cells = {index: cell for corner in corners for index, cell in seen_from(*corner).items()}
    labels = [cell.label for cell in cells.values()]
    return sum(label in RED_CELL_LABELS for label in labels), labels.count(INFECTED)
