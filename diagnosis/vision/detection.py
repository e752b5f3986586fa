"""Finds cells with the two detectors, at whatever magnification the photo was taken."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Boxes, Pixels
from diagnosis.vision.boxes import areas, best_overlaps, centres, contain, resize, sizes, suppress
from diagnosis.vision.calibration import LEAST_DETECTOR_SCORE
from diagnosis.vision.crops import CELL
from diagnosis.vision.images import Picture
from diagnosis.vision.lighting import WHITE, Lighting, flatten
from diagnosis.vision.runtime import Graph

STRIDE = 32
# Larger rasters are read in overlapping parts, so that time and memory grow evenly.
PART, PART_OVERLAP = 1024, 96
PROBE = 256
# A view with this much cover by this many cells of this width leaves no need for another.
CLEAR_COVER, CLEAR_CELLS, CLEAR_SIZE = 0.1, 12, 18
CELL_SCORE = 0.3
SURE_CELL_SCORE = 0.5
# What the infected-cell detector alone finds is put to the classifier from this score up.
EXTRA_CELL_SCORE = 0.05
SAME_CELL_OVERLAP = 0.45
SAME_BOX_OVERLAP = 0.6
SAME_OBJECT_SHARE = 0.65
MOST_OFFSET = 0.3
# Room for some 8,000 cells. A wider view was taken at too low a power to show a ring.
MAX_FLAT_PIXELS = 40_000_000


class NoCells(Exception):
    """The picture shows no red cells that can be analysed."""


class CellsTooSmall(NoCells):
    pass


@dataclass(frozen=True)
class Detections:
    boxes: Boxes
    scores: Array

    def __getitem__(self, which: Array) -> "Detections":
        return Detections(self.boxes[which], self.scores[which])

    def __add__(self, other: "Detections") -> "Detections":
        boxes, scores = (self.boxes, other.boxes), (self.scores, other.scores)
        return Detections(np.vstack(boxes), np.concatenate(scores))

    def distinct(self) -> "Detections":
        return self[suppress(self.boxes, self.scores, SAME_CELL_OVERLAP)]

    def wider_than(self, width: float) -> "Detections":
        return self[(self.boxes[:, 2:] - self.boxes[:, :2]).min(1) > width]

    def typical_size(self) -> float | None:
        sure = self.boxes[self.scores >= SURE_CELL_SCORE]
        return float(np.median(sizes(sure))) if len(sure) else None


@dataclass(frozen=True)
class FlatField:
    """A picture's lit part, flattened and rescaled so that a red cell is CELL pixels wide."""

    picture: Picture
    lighting: Lighting
    pixels: Pixels
    # In `pixels`.
    cells: Detections
    # In the picture's own pixels, which may be a reduced copy.
    cell_size: float

    def to_image(self, boxes: Boxes) -> Boxes:
        """Boxes in `pixels` as boxes in the upright, full-size image."""
        picture, (corner, far) = self.picture, np.reshape(self.lighting.window, (2, 2))
        full = np.divide((picture.width, picture.height), picture.pixels.shape[1::-1])
        stretch = (far - corner) / self.pixels.shape[1::-1]
        return np.asarray((boxes * np.tile(stretch, 2) + np.tile(corner, 2)) * np.tile(full, 2))


def find_cells(graph: Graph, picture: Picture, shown_size: int) -> FlatField:
    """Find the scale, then the cells. The detector is shown cells `shown_size` pixels wide."""
    lighting = picture.lighting
    size = estimate_cell_size(graph, picture.pixels, lighting)
    if size is None:
        raise NoCells
    x0, y0, x1, y1 = lighting.window
    # The first pass measures the cells better than the estimate did, and may call for a second.
    for _ in range(2):
        if (x1 - x0) * (y1 - y0) * (CELL / size) ** 2 > MAX_FLAT_PIXELS:
            raise CellsTooSmall
        flat = flatten(picture.pixels, lighting, CELL / size)
        cells = detect(graph, flat, shown_size / CELL, CELL_SCORE).distinct()
        if (measured := cells.typical_size()) is None:
            raise NoCells
        # A cell counts if half of it shows, so that the rim neither adds cells nor takes them.
        cells = cells.wider_than(measured / 2)
        size *= measured / CELL
        if abs(np.log(measured / CELL)) <= 0.12:
            break
    return FlatField(picture, lighting, flat, cells, size)


def detect(graph: Graph, flat: Pixels, scale: float, least_score: float) -> Detections:
    """The boxes from `least_score` up, with the raster shown at `scale`."""
    height, width = (max(round(side * scale), 1) for side in flat.shape[:2])
    shown = resize(flat, width, height)
    found = []
    for top, bottom, y_from, y_to in _parts(height):
        for left, right, x_from, x_to in _parts(width):
            part = shown[top:bottom, left:right]
            below, beside = (-side % STRIDE for side in part.shape[:2])
            padded = cv2.copyMakeBorder(
                part, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=(WHITE,) * 3
            )
            rows = graph(padded[None])[0].T
            rows = rows[rows[:, 4] >= least_score] + (left, top, 0, 0, 0)
            rows = rows[contain(np.array([[x_from, y_from, x_to, y_to]]), rows[:, :2])[0]]
            middle, reach = rows[:, :2], rows[:, 2:4] / 2
            rows[:, :4] = np.hstack([middle - reach, middle + reach])
            # Part by part, since its time grows with the square of the count.
            found.append(rows[suppress(rows[:, :4], rows[:, 4], SAME_BOX_OVERLAP)])
    rows, limits = np.vstack(found), (width, height) * 2
    return Detections(rows[:, :4].clip(0, limits) / limits * (flat.shape[1::-1] * 2), rows[:, 4])


def estimate_cell_size(graph: Graph, pixels: Pixels, lighting: Lighting) -> float | None:
    """Look at the field's middle and at all of it, and believe the view richest in cells."""
    x0, y0, x1, y1 = lighting.window
    best, size = 0.0, None
    for zoom in (3, 1, 9):
        reach = max(x1 - x0, y1 - y0) / zoom / 2
        # The closest view is for cells that are too small in the others to be measured well.
        measured = best > 0.05 and (size or 0) * PROBE / (2 * reach) > 2.5 * CLEAR_SIZE
        if zoom > 1 and (reach < PROBE / 4 or (zoom == 9 and measured)):
            continue
        x, y = (x0 + x1) / 2, (y0 + y1) / 2
        left, top, right, bottom = (round(v) for v in (x - reach, y - reach, x + reach, y + reach))
        window = max(left, x0), max(top, y0), min(right, x1), min(bottom, y1)
        scale = PROBE / (2 * reach)
        view = flatten(pixels, lighting, scale, window)
        found = detect(graph, view, 1, SURE_CELL_SCORE).distinct()
        # An evenly dark frame looks like one huge cell.
        found = found[sizes(found.boxes) < PROBE / 2]
        cover = float((found.scores**2 * areas(found.boxes)).sum()) / view[..., 0].size
        typical = found.typical_size() or 0
        clear = cover > CLEAR_COVER and len(found.boxes) >= CLEAR_CELLS and typical >= CLEAR_SIZE
        if clear and (cover > best or zoom == 9):
            return typical / scale
        if cover > best:
            best, size = cover, typical / scale
    return size


def merge(cells: Detections, infected: Detections) -> Detections:
    """All the cells' boxes, then those that only the second detector found, and its scores."""
    scores = np.full(len(cells.boxes), LEAST_DETECTOR_SCORE)
    peaks = infected[suppress(infected.boxes, infected.scores, SAME_BOX_OVERLAP)]
    # A detection speaks for one cell only, never for its neighbour too.
    overlap, partners = best_overlaps(peaks.boxes, cells.boxes)
    matched = overlap > 0.35
    np.maximum.at(scores, partners[matched], peaks.scores[matched])
    peaks = peaks[~matched & (peaks.scores >= EXTRA_CELL_SCORE)]
    if len(cells.boxes):
        # A swollen, misshapen cell may have its centre under a neighbour, and is still a cell.
        swollen = sizes(peaks.boxes) > 1.2 * np.median(sizes(cells.boxes))
        inside = contain(cells.boxes, centres(peaks.boxes)).any(0)
        peaks = peaks[swollen | ~inside]
    extra = peaks.distinct()
    return Detections(cells.boxes, scores) + extra


def add_stained_objects(
    found: Detections, objects: Boxes, infected: Detections
) -> tuple[Detections, Array]:
    """Add the stained objects that lie in no box, and say which boxes hold one."""
    # By the share of the smaller box, since a nucleus is in its cell and a cell may be in a patch.
    shared, owners = best_overlaps(objects, found.boxes, of_smaller=True)
    owned = shared >= SAME_OBJECT_SHARE
    # The classifier judges the middle of a crop, so an object in a box's corner needs its own.
    offsets = centres(objects[owned]) - centres(found.boxes[owners[owned]])
    owned[owned] = np.hypot(*offsets.T) < MOST_OFFSET * sizes(found.boxes[owners[owned]])
    stained = np.isin(np.arange(len(found.boxes)), owners[owned])
    strays, scores = objects[~owned], np.full((~owned).sum(), LEAST_DETECTOR_SCORE)
    overlap, partners = best_overlaps(infected.boxes, strays)
    np.maximum.at(scores, partners[overlap > 0.25], infected.scores[overlap > 0.25])
    return found + Detections(strays, scores), np.pad(stained, (0, len(strays)), constant_values=1)


def lobes(white_cells: Boxes) -> Array:
    """Which boxes are only a part of a white cell: those within a red cell's width of a larger."""
    middles, rank = centres(white_cells), np.argsort(np.argsort(-areas(white_cells), kind="stable"))
    near = np.linalg.norm(middles[:, None] - middles[None], axis=2) < CELL
    return np.asarray((near & (rank[None] < rank[:, None])).any(1))


def _parts(length: int) -> list[tuple[int, int, float, float]]:
    """Each part's start and end, and the stretch in which it answers for the cells."""
    count = max(-(-(length - PART_OVERLAP) // (PART - PART_OVERLAP)), 1)
    edges = np.linspace(0, length, count + 1).round().astype(int).tolist()
    half = PART_OVERLAP // 2
    # Neighbours share a few pixels: a cell on the seam is found twice, and suppressed once.
    return [
        (max(start - half, 0), min(end + half, length), start - 4, end + 4)
        for start, end in pairwise(edges)
    ]
