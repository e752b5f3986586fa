"""A scene is a field made ready for training: flattened, rescaled, and with its labels."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from diagnosis.training.labels.fields import LabelledCell, LabelledField
from diagnosis.vision.analysis import UNINFECTED
from diagnosis.vision.arrays import Array, Boxes, Pixels
from diagnosis.vision.boxes import sizes
from diagnosis.vision.crops import CELL
from diagnosis.vision.images import Picture
from diagnosis.vision.lighting import CELL_DENSITY, WHITE, flatten
from diagnosis.vision.stained_objects import cell_colour

# Where a scene comes from.
REAL = "real"
PHOTO = "photo"
# From a set that marks nothing, and so is taken to hold no parasite.
NEGATIVE = "negative"
COMPOSED = "composed"
SEEDED = "seeded"
DRAWN = "drawn"

# Something that the labeller passed over: a cell in a clump, a white cell, debris. Not infected.
UNBOXED = "unboxed"
# Cells are not quite round, so even a tight box's edge, at 32, lies outside the mean outline.
OUTLINE_IN_TIGHT_BOX = 30
ENOUGH_CELLS = 5
# A smaller set is drawn as often as one of this size. There are only a few real phone photos.
LEAST_GROUP = 50


@dataclass(frozen=True)
class Scene:
    kind: str
    pixels: Pixels
    boxes: Boxes
    labels: Array
    # Empty where a cell has no parasite, or its labeller named none.
    stages: Array
    # Stained, yet in no box. A cell may be there, so finding one is neither right nor wrong.
    unboxed: Array
    # The set that it comes from, so that a large set does not crowd out a small one.
    source: str = ""
    # In a seeded scene, which objects were put there or changed.
    altered: Array | None = None

    @cached_property
    def cell_colour(self) -> Array:
        return cell_colour(self.pixels)

    def where(self, *labels: str) -> Array:
        return np.flatnonzero(np.isin(self.labels, labels))


def boxes_red_cells(fields: list[LabelledField]) -> bool:
    """Whether a set boxes its healthy red cells. Most labs mark only the parasites."""
    return any(cell.label == UNINFECTED for field in fields for cell in field.cells)


def source_weights(scenes: list[Scene]) -> Array:
    """How often to draw each scene, so that a set's share is the square root of its size."""
    return balance([scene.source for scene in scenes])


def kind_weights(scenes: list[Scene], shares: dict[str, float]) -> Array:
    """The same within each kind of scene, where the kinds have these shares."""
    kinds, weights = np.array([scene.kind for scene in scenes]), np.zeros(len(scenes))
    for kind in shares.keys() & set(kinds):
        alike = [scene for scene in scenes if scene.kind == kind]
        weights[kinds == kind] = shares[kind] * source_weights(alike)
    return np.asarray(weights / weights.sum())


def balance(groups: list[str]) -> Array:
    """Weights that sum to 1, and give each group a share that is the square root of its size."""
    _, group, counts = np.unique(groups, return_inverse=True, return_counts=True)
    weights = (np.sqrt(np.maximum(counts, LEAST_GROUP)) / counts)[group]
    return np.asarray(weights / weights.sum())


def cell_size(cells: tuple[LabelledCell, ...]) -> float | None:
    """The typical red cell's width, where enough are boxed to tell."""
    boxes = _round_cells(cells)
    return float(np.median(sizes(boxes))) if len(boxes) >= ENOUGH_CELLS else None


def tighten(picture: Picture, cells: tuple[LabelledCell, ...]) -> tuple[LabelledCell, ...]:
    """Shrink a field's boxes onto its cells. Analysis takes its scale from the detector's boxes,
    so they must not vary with how much room each set's labellers left."""
    boxes = _round_cells(cells)
    if len(boxes) < ENOUGH_CELLS:
        return cells
    # The average cell, with its box's edge at radius 32, is outlined where it brightens fastest.
    average = np.mean([picture.crop(box, 80, 1.25)[..., 1] for box in boxes[:80]], axis=0)
    radii = np.hypot(*np.ogrid[-39.5:40, -39.5:40]).round().astype(int).ravel()
    profile = (np.bincount(radii, average.ravel())[1:] / np.bincount(radii)[1:])[:39]
    slope = np.convolve(np.gradient(profile), np.ones(3), "same")
    outline = 20 + int(slope[19:34].argmax())
    inset = (1 - min(outline / OUTLINE_IN_TIGHT_BOX, 1)) / 2

    def shrunk(x0: float, y0: float, x1: float, y1: float) -> tuple[float, float, float, float]:
        dx, dy = (x1 - x0) * inset, (y1 - y0) * inset
        return x0 + dx, y0 + dy, x1 - dx, y1 - dy

    return tuple(replace(cell, box=shrunk(*cell.box)) for cell in cells)


def make_scene(kind: str, picture: Picture, cells: tuple[LabelledCell, ...], size: float) -> Scene:
    """Flatten a field just as analysis will, and mark what its labels leave out."""
    lighting = picture.lighting
    scale = CELL / (size * picture.scale)
    pixels = flatten(picture.pixels, lighting, scale)
    boxes = np.array([cell.box for cell in cells], float).reshape(-1, 4) * picture.scale
    boxes = (boxes - lighting.window[:2] * 2) * scale
    unboxed = _unboxed_stain(pixels, boxes)
    strays = _blob_boxes(unboxed)
    labels = [cell.label for cell in cells] + [UNBOXED] * len(strays)
    stages = [cell.stage for cell in cells] + [""] * len(strays)
    boxes = np.vstack([boxes, strays])
    return Scene(kind, pixels, boxes, np.array(labels, "U12"), np.array(stages, "U12"), unboxed)


def _round_cells(cells: tuple[LabelledCell, ...]) -> Boxes:
    """The boxes of healthy cells, without the slivers that the frame's edge leaves."""
    boxes = np.array([cell.box for cell in cells if cell.label == UNINFECTED]).reshape(-1, 4)
    sides = boxes[:, 2:] - boxes[:, :2]
    return boxes[sides.min(1) > 0.7 * sides.max(1)]


def _unboxed_stain(pixels: Pixels, boxes: Boxes) -> Array:
    stained = (pixels[..., 1] < WHITE * np.exp(-CELL_DENSITY * 0.4)).astype(np.uint8)
    for x0, y0, x1, y1 in (boxes + (-3, -3, 3, 3)).round().astype(int).clip(0):
        stained[y0:y1, x0:x1] = 0
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
    solid = cv2.morphologyEx(stained, cv2.MORPH_OPEN, disc)
    return cv2.morphologyEx(solid, cv2.MORPH_CLOSE, disc, iterations=2)


def _blob_boxes(mask: Array) -> Boxes:
    """A cell-sized box at the deepest point of each blob, and at intervals through a clump."""
    depth = cv2.GaussianBlur(cv2.distanceTransform(mask, cv2.DIST_L2, 3), (0, 0), 2)
    peaks = (depth == cv2.dilate(depth, np.ones((33, 33), np.uint8))) & (depth > 3)
    points = cv2.connectedComponentsWithStats(peaks.astype(np.uint8))[3][1:]
    return np.hstack([points - CELL / 2, points + CELL / 2])
