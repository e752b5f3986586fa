"""Rings on a red cell's edge, the mark of P. falciparum. Cut-out cells lose them."""

import cv2
import numpy as np

from diagnosis.training.data.scenes import PHOTO, Scene
from diagnosis.vision.analysis import INFECTED
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import centres, cut_square
from diagnosis.vision.crops import CELL, CROP
from diagnosis.vision.lighting import WHITE

SIDE = 24
# In green optical density, over what lies round the ring.
LEAST_DENSITY = 0.3
# How far from its cell's centre an edge ring lies, in cell widths.
EDGE = (0.3, 0.56)
DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15))
RADII = np.hypot(*(np.indices((CROP, CROP)) - (CROP - 1) / 2)) / CELL
FADE = ((SIDE / 2 - 2 - np.hypot(*(np.indices((SIDE, SIDE)) - (SIDE - 1) / 2))) / 3).clip(0, 1)


def lift_edge_rings(scenes: list[Scene]) -> list[Pixels]:
    """The edge rings of whole photos, without their cells, each turned to face right."""
    rings = (
        _lift(cut_square(scene.pixels, x, y, CROP, CROP, WHITE))
        for scene in scenes
        if scene.kind == PHOTO
        for x, y in centres(scene.boxes[scene.where(INFECTED)])
    )
    return [ring for ring in rings if ring is not None]


def find_edge(pixels: Pixels, box: Array, angle: float) -> Array | None:
    """Where a cell's outline lies at `angle`, unless a neighbour touches it there."""
    reach = (box[2:] - box[:2]) * (np.cos(angle), np.sin(angle))
    ray = centres(box[None]) + np.linspace(0.3, 0.62, 17)[:, None] * reach
    x, y = ray.round().astype(int).clip(0, np.array(pixels.shape[1::-1]) - 1).T
    green = pixels[y, x, 1].astype(int)
    if green[-1] < 0.88 * WHITE or green.min() > 0.8 * WHITE:
        return None
    return np.asarray(ray[np.flatnonzero(green < (green.min() + green[-1]) / 2)[-1]])


def face(ring: Pixels, angle: float, scale: float = 1.0) -> Pixels:
    """Turn a ring that faces right to face `angle`, which runs clockwise."""
    matrix = cv2.getRotationMatrix2D(((SIDE - 1) / 2,) * 2, -np.degrees(angle), scale)
    return cv2.warpAffine(
        ring, matrix, (SIDE, SIDE), flags=cv2.INTER_CUBIC, borderValue=(WHITE,) * 3
    )


def _lift(crop: Pixels) -> Pixels | None:
    # Closing takes away what is small and dark, and keeps the step at the cell's edge.
    ratio = crop / cv2.morphologyEx(crop, cv2.MORPH_CLOSE, DISC).clip(1)
    density = -np.log(ratio.clip(0.02))
    smooth = cv2.GaussianBlur(density[..., 1], (0, 0), 1.2) * (EDGE[1] > RADII)
    y, x = np.unravel_index(smooth.argmax(), smooth.shape)
    if smooth[y, x] < LEAST_DENSITY or RADII[y, x] < EDGE[0]:
        return None
    # The cell's own grain is left behind.
    density *= (smooth / smooth[y, x] * 5 - 0.6).clip(0, 1)[..., None]
    ring = cv2.getRectSubPix(density.astype(np.float32), (SIDE, SIDE), (float(x), float(y)))
    lifted = (WHITE * np.exp(-ring * FADE[..., None])).round().astype(np.uint8)
    return face(lifted, -np.arctan2(y - CROP / 2, x - CROP / 2))
