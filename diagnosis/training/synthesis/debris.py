"""Draws the dirt that gets taken for parasites: dust, specks, precipitated stain and fibres."""

import cv2
import numpy as np

from diagnosis.training.synthesis.shapes import heading
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.crops import CELL
from diagnosis.vision.lighting import WHITE

# Optical densities in red, green and blue.
DIRT_COLOURS = np.array([[1, 1, 1], [0.7, 0.85, 1.1], [0.75, 1, 1], [1, 0.9, 0.7], [0.5, 1, 1]])
STAIN_COLOURS = np.array([[0.35, 1, 0.35], [0.6, 1, 0.3], [0.8, 1, 0.5], [0.2, 1, 0.4]])


def draw_debris(rng: np.random.Generator) -> Pixels:
    draw, colours = (
        (_dust, DIRT_COLOURS),
        (_speck, DIRT_COLOURS),
        (_speck, DIRT_COLOURS),
        (_precipitate, STAIN_COLOURS),
        (_precipitate, STAIN_COLOURS),
        (_fibre, np.vstack([DIRT_COLOURS, STAIN_COLOURS])),
    )[rng.integers(6)]
    colour = rng.choice(colours) * rng.uniform(0.88, 1.12, 3)
    return np.asarray(WHITE * np.exp(-draw(rng)[..., None] * colour) + 0.5).astype(np.uint8)


def _blobs(rng: np.random.Generator, count: int, spread: float, radius: float) -> Array:
    density = np.zeros((2 * CELL, 2 * CELL), np.float32)
    stretch = rng.uniform(0.5, 1, 2)
    for x, y in (rng.normal(0, spread, (count, 2)) * stretch + CELL).clip(8, 2 * CELL - 8):
        size = round(radius * rng.uniform(0.3, 1.2))
        cv2.circle(density, (int(x), int(y)), size, float(rng.uniform(0.5, 1)), -1)
    return density


def _dust(rng: np.random.Generator) -> Array:
    """Dirt on a lens, far out of focus."""
    blurred = cv2.GaussianBlur(_blobs(rng, 2, 3, rng.uniform(3, 14)), (0, 0), rng.uniform(2.5, 7))
    return blurred / blurred.max() * rng.uniform(0.15, 0.9)


def _speck(rng: np.random.Generator) -> Array:
    density = _blobs(rng, int(rng.integers(1, 5)), rng.uniform(0.5, 3), rng.uniform(1, 3.5))
    return cv2.GaussianBlur(density, (0, 0), rng.uniform(0.6, 1.3)) * rng.uniform(0.6, 2.5)


def _precipitate(rng: np.random.Generator) -> Array:
    """Grains of stain that pay no heed to a cell's outline."""
    density = _blobs(rng, int(rng.integers(10, 70)), rng.uniform(6, 22), rng.uniform(0.8, 3.5))
    return cv2.GaussianBlur(density, (0, 0), rng.uniform(0.6, 1.8)) * rng.uniform(0.5, 2.8)


def _fibre(rng: np.random.Generator) -> Array:
    density = np.zeros((2 * CELL, 2 * CELL), np.float32)
    angles = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.25, 12).cumsum()
    path = np.stack([np.cos(angles), np.sin(angles)], 1).cumsum(0) * rng.uniform(4, 7)
    points = (path - path.mean(0) + CELL).astype(np.int32)
    cv2.polylines(density, [points], False, 1.0, int(rng.integers(1, 5)))
    return cv2.GaussianBlur(density, (0, 0), rng.uniform(0.7, 2)) * rng.uniform(0.3, 1.5)


def draw_rod(rng: np.random.Generator) -> Pixels:
    """A crystal of stain or a bacterium: one or two short strokes, with no dot and no loop."""
    density: Array = np.zeros((CELL, CELL), np.float32)
    start, width = np.full(2, CELL / 2), int(rng.integers(1, 3))
    for _ in range(rng.choice((1, 1, 2))):
        reach = heading(rng, rng.uniform(3.5, 8))
        ends = np.array([start - reach, start + rng.normal(0, 0.8, 2), start + reach])
        cv2.polylines(density, [ends.round().astype(np.int32)], False, 1.0, width)
        start = start + reach * rng.uniform(0.3, 1)
    density = cv2.GaussianBlur(density, (0, 0), rng.uniform(0.7, 1.3))
    colour = rng.choice(STAIN_COLOURS) * rng.uniform(0.88, 1.12, 3) * rng.uniform(0.4, 1.6)
    return np.asarray(WHITE * np.exp(-density[..., None] / density.max() * colour), np.uint8)


def draw_water_mark(rng: np.random.Generator) -> Pixels:
    """A refractile hole, as damp fixative leaves in a cell: a bright core in a dark, grey edge."""
    core = np.zeros((CELL, CELL), np.float32)
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        middle = (rng.normal(CELL / 2, 3.5, 2).round().astype(int)).tolist()
        axes = int(rng.integers(2, 10)), int(rng.integers(1, 5))
        cv2.ellipse(core, middle, axes, rng.uniform(0, 180), 0, rng.choice((200, 360, 360)), 1, -1)
    sharp = cv2.GaussianBlur(core, (0, 0), rng.uniform(0.5, 1.2))
    wide = np.roll(cv2.GaussianBlur(core, (0, 0), rng.uniform(1.4, 2.4)), rng.integers(-1, 2), 0)
    # Out of focus on the other side, the core is dark and the edge bright.
    relief = (wide - sharp) * (1 if rng.random() < 0.7 else -1)
    density = relief.clip(0) * rng.uniform(1.2, 4) + relief.clip(max=0) * rng.uniform(0.3, 1)
    colour = rng.choice(DIRT_COLOURS[:3]) * rng.uniform(0.88, 1.12, 3)
    return np.asarray((WHITE * np.exp(-density[..., None] * colour)).clip(0, 255), np.uint8)
