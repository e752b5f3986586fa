"""Finds deeply stained objects by colour alone, so that one which the detectors miss is still seen.

A crescent or a burst schizont may look like nothing that the detectors were trained on.
"""

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Boxes, Pixels
from diagnosis.vision.crops import CELL
from diagnosis.vision.lighting import WHITE

STEP = 3
# Two red cells that overlap are twice as dense as one. Stain must exceed that by this much.
LEAST_EXCESS_DENSITY = 0.1
# In pixels: larger than most platelets, and no wider than a large white cell.
LEAST_AREA = 220
MOST_WIDTH = 2.5 * CELL


def cell_colour(flat: Pixels) -> Array:
    """The red cells' optical density in red, green and blue."""
    step = max(min(flat.shape[:2]) // 64, 2)
    sample = flat[::step, ::step].reshape(-1, 3)
    stained = sample[sample[:, 1] < 0.8 * WHITE]
    colour = np.quantile(stained, 0.55, axis=0) if len(stained) else np.full(3, 0.8 * WHITE)
    return np.asarray(np.log(WHITE / colour.clip(1)).clip(0.03), np.float32)


def find_stained_objects(flat: Pixels) -> Boxes:
    """The boxes of the patches that are darker than red cells can be, in red or in green."""
    small = cv2.resize(flat, None, fx=1 / STEP, fy=1 / STEP, interpolation=cv2.INTER_NEAREST)
    red, green, _ = (WHITE * np.exp(-2 * cell_colour(flat) - LEAST_EXCESS_DENSITY)).tolist()
    deep = ((small[..., 0] < red) | (small[..., 1] < green)).astype(np.uint8)
    # Closing joins a schizont's nuclei, and opening removes outlines, fibres and print.
    for operation in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN):
        deep = np.asarray(cv2.morphologyEx(deep, operation, np.ones((3, 3), np.uint8)))
    stats = cv2.connectedComponentsWithStats(deep)[2][1:]
    corners, sides, areas = stats[:, :2] * STEP, stats[:, 2:4] * STEP, stats[:, 4] * STEP**2
    kept = (areas >= LEAST_AREA) & (sides.max(1) <= MOST_WIDTH)
    return np.hstack([corners, corners + sides])[kept].astype(float)
