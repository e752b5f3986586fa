"""Flattens a thick film's photo and finds its scale, with no red cells to measure."""

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import overlaps, resize, sizes
from diagnosis.vision.crops import CELL
from diagnosis.vision.detection import Detections, FlatField, detect
from diagnosis.vision.film_evidence import FilmEvidence, even_light
from diagnosis.vision.images import Picture
from diagnosis.vision.lighting import (
    WHITE,
    Lighting,
    apply_gain,
)
from diagnosis.vision.runtime import Graph

# How many white cells fit across a camera's frame, and across an eyepiece's disc, at 1000×.
CELLS_ACROSS_FRAME, CELLS_ACROSS_DISC = 21, 31
# That guess counts as much as this many measured white cells.
GUESS_WEIGHT = 1.0
# A photo that surely shows less than this share of that many cells was taken enlarged.
ENLARGED = 0.7
GAIN = 1.3
WHITE_CELL_SCORE, SURE_SCORE = 0.15, 0.5
# A box that has this share of itself in a better one is a lobe of the same nucleus.
SAME_NUCLEUS = 0.5


def find_white_cells(
    graph: Graph, picture: Picture, shown_size: int, evidence: FilmEvidence
) -> FlatField:
    """Find the scale, then the white cells, which the detector is shown `shown_size` wide."""
    lighting = picture.lighting
    size = guess = guess_cell_size(lighting, evidence)
    for last in (False, True):
        flat = flatten_thick(picture, CELL / size)
        cells = _whole_cells(detect(graph, flat, shown_size / CELL, WHITE_CELL_SCORE))
        measured = white_cell_size(
            guess, sizes(cells.boxes[cells.scores >= SURE_SCORE]) * size / CELL
        )
        if last or abs(np.log(measured / size)) <= 0.12:
            break
        size = measured
    return FlatField(picture, lighting, flat, cells, size)


def guess_cell_size(lighting: Lighting, evidence: FilmEvidence | None = None) -> float:
    """A white cell's likely width, from the lit area's size, unless the photo looks enlarged."""
    across = lighting.longer_side
    # A disc lights 79% of its square. The more of it the frame cuts off, the more is lit.
    cells = np.interp(lighting.lit_share, (0.82, 0.97), (CELLS_ACROSS_DISC, CELLS_ACROSS_FRAME))
    if evidence and evidence.cells_across * evidence.spread < ENLARGED * cells:
        return across / evidence.cells_across
    return float(across / cells)


def white_cell_size(guess: float, measured: Array) -> float:
    """Weigh the white cells' measured widths against the guess, since a field may have none."""
    if not len(measured):
        return guess
    trust = len(measured) / (len(measured) + GUESS_WEIGHT)
    return float(guess ** (1 - trust) * np.median(measured) ** trust)


def flatten_thick(picture: Picture, scale: float) -> Pixels:
    """Rescale the lit area, and divide by the local background: lysed blood lies in clouds."""
    lit = even_light(picture, scale)
    height, width = lit.shape[:2]
    outside = (
        cv2.inRange(lit, (WHITE,) * 3, (WHITE,) * 3)
        if picture.lighting.outline is not None
        else None
    )
    small = resize(lit, max(width // 8, 1), max(height // 8, 1))
    background = cv2.resize(cv2.blur(cv2.medianBlur(small, 15), (3, 3)), (width, height))
    flat = apply_gain(cv2.divide(lit, cv2.max(background, (8,) * 4), scale=WHITE), GAIN)
    if outside is not None:
        cv2.copyTo(lit, cv2.erode(outside, np.ones((3, 3), np.uint8)), flat)
    return flat


def _whole_cells(found: Detections) -> Detections:
    """Keep one box for each white cell, however many lobes its nucleus has."""
    found = found.distinct()
    lobes = np.tril(overlaps(found.boxes, found.boxes, of_smaller=True) > SAME_NUCLEUS, -1)
    return found[lobes.sum(1) == 0]
