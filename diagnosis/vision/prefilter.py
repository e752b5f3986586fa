"""A cheap look that spares the classifier the cells in which there is plainly nothing."""

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.crops import CROP
from diagnosis.vision.lighting import WHITE

# A cell must pass all four, so the classifier still sees a parasite that the detector missed.
LEAST_CELL_SCORE = 0.5
MOST_INFECTED_SCORE = 0.02
# Optical densities in green: of a spot over its cell, and of the cell.
MOST_SPOT = 0.3
MOST_DENSITY = 1.0

SIDE = CROP // 2
# The crop's corners hold the neighbours.
DISC = np.hypot(*(np.indices((SIDE, SIDE)) - (SIDE - 1) / 2)) < SIDE * 0.4


def plainly_healthy(crops: Pixels, cell_scores: Array, infected_scores: Array) -> Array:
    spot, density = stain(crops)
    sure = (cell_scores >= LEAST_CELL_SCORE) & (infected_scores < MOST_INFECTED_SCORE)
    return np.asarray(sure & (spot < MOST_SPOT) & (density < MOST_DENSITY))


def stain(crops: Pixels) -> tuple[Array, Array]:
    """How much darker each cell's darkest spot is than its body, and how dark that body is."""
    if not len(crops):
        return np.empty(0), np.empty(0)
    # One tall raster, halved to average the grain away.
    strip = cv2.extractChannel(crops.reshape(-1, CROP, 3), 1)
    green = cv2.resize(strip, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    ranked = np.sort(green.reshape(-1, SIDE, SIDE)[:, DISC], kind="stable")
    darkest, body = ranked[:, [0, ranked.shape[1] // 5]].T.clip(1).astype(float)
    return np.log(body / darkest), np.log(WHITE / body)
