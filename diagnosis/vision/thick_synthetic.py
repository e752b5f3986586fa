"""Draws synthetic thick-film fields whose objects are known, for the demo and for tests."""

import math

import cv2
import numpy as np

from diagnosis.vision.analysis import ARTEFACT, INFECTED, WHITE_CELL, Cell
from diagnosis.vision.arrays import Array
from diagnosis.vision.synthetic import CHROMATIN, CYTOPLASM, HAEMOGLOBIN, LAMP, DrawnField

WIDTH, HEIGHT, PITCH = 1008, 756, 63
RADII = {INFECTED: 12, WHITE_CELL: 24, ARTEFACT: 10}


def draw_thick_field(
    seed: int, *, parasites: int = 0, white_cells: int = 8, platelets: int = 10
) -> DrawnField:
    """Draw rings, lobed nuclei and platelets on clouds of lysed blood."""
    rng = np.random.default_rng(seed)
    labels = [INFECTED] * parasites + [WHITE_CELL] * white_cells + [ARTEFACT] * platelets
    columns, rows = WIDTH // PITCH - 1, HEIGHT // PITCH - 1
    if len(labels) > columns * rows:
        raise ValueError(f"A field has room for {columns * rows} objects")
    chromatin, cytoplasm = np.zeros((2, HEIGHT, WIDTH), np.float32)
    cells = []
    for label, slot in zip(labels, rng.permutation(rows * columns), strict=False):
        middle = (np.array(divmod(slot, rows)) + 1) * PITCH + rng.integers(-6, 7, 2)
        _draw_object(rng, label, middle, chromatin, cytoplasm)
        (x, y), reach, truth = middle.tolist(), RADII[label], float(label == INFECTED)
        cells.append(Cell((x - reach, y - reach, x + reach, y + reach), label, truth, truth, truth))

    clouds = sum(
        cv2.resize(rng.random((side, side), np.float32), (WIDTH, HEIGHT), None, 0, 0, 2) * depth
        for side, depth in ((9, 0.3), (40, 0.15), (140, 0.06))
    )
    layers = np.dstack([chromatin, cytoplasm, clouds])
    density = cv2.GaussianBlur(
        layers @ np.array([CHROMATIN, CYTOPLASM, HAEMOGLOBIN], np.float32), (0, 0), 0.9
    )
    light = np.exp(-density) * LAMP + rng.normal(0, 1.2, (HEIGHT, WIDTH, 1))
    return DrawnField(light.clip(0, 255).astype(np.uint8), tuple(cells))


def _draw_object(
    rng: np.random.Generator, label: str, middle: Array, chromatin: Array, cytoplasm: Array
) -> None:
    def at(distance: float, degrees: float) -> list[int]:
        angle = math.radians(degrees)
        return (
            (middle + distance * np.array([math.cos(angle), math.sin(angle)]))
            .round()
            .astype(int)
            .tolist()
        )

    heading = rng.uniform(0, 360)
    if label == WHITE_CELL:
        for lobe in range(3):
            cv2.circle(chromatin, at(11, heading + 100 * lobe), 11, rng.uniform(1.5, 1.9), -1)
    elif label == ARTEFACT:
        cv2.circle(chromatin, at(0, 0), int(rng.integers(4, 8)), rng.uniform(0.15, 0.3), -1)
    else:
        cv2.ellipse(cytoplasm, at(0, 0), (5, 4), heading, 60, rng.uniform(220, 300), 0.8, 2)
        cv2.circle(chromatin, at(5, heading), 2, rng.uniform(0.9, 1.3), -1)
