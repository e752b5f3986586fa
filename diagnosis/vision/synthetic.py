"""Draws synthetic thin-smear fields whose cells are known, for the demo and for tests."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.vision.analysis import ARTEFACT, INFECTED, UNINFECTED, WHITE_CELL, Cell
from diagnosis.vision.arrays import Array, Pixels

# Optical densities in red, green and blue.
HAEMOGLOBIN = np.array([0.10, 0.36, 0.22])
CHROMATIN = np.array([0.42, 1.15, 0.38])
CYTOPLASM = np.array([0.42, 0.42, 0.08])
LAMP = np.array([232.0, 224.0, 218.0])
# Cells sit on a jittered grid with this pitch, in cell widths, and fill this share of it.
PITCH = 1.22
OCCUPANCY = 0.72


@dataclass(frozen=True)
class DrawnField:
    pixels: Pixels
    cells: tuple[Cell, ...]


def draw_field(
    seed: int,
    *,
    red_cells: int = 150,
    infected: int = 0,
    white_cells: int = 1,
    platelets: int = 6,
    cell_size: int = 48,
) -> DrawnField:
    """A 4:3 field just large enough for its cells. `red_cells` includes the infected."""
    if not 0 <= infected <= red_cells:
        raise ValueError("infected must be between 0 and red_cells")
    rng = np.random.default_rng(seed)
    labels = [INFECTED] * infected + [UNINFECTED] * (red_cells - infected)
    labels += [WHITE_CELL] * white_cells + [ARTEFACT] * platelets
    columns = math.ceil(math.sqrt(max(len(labels), 24) / OCCUPANCY * 4 / 3))
    rows = math.ceil(columns * 3 / 4)
    pitch, reach = cell_size * PITCH, cell_size
    shape = (round(rows * pitch) + 2 * reach, round((columns + 0.5) * pitch) + 2 * reach)
    density: Array = np.zeros((*shape, 3), np.float32)
    haemoglobin = HAEMOGLOBIN * rng.uniform(0.85, 1.2, 3)
    y, x = np.mgrid[-reach:reach, -reach:reach].astype(np.float32) / (cell_size / 2)
    margin = reach * 3 // 4

    cells = []
    for label, slot in zip(labels, rng.permutation(rows * columns), strict=False):
        row, column = divmod(int(slot), columns)
        place = np.array([column + 0.5 + row % 2 / 2, row + 0.5]) + rng.uniform(-0.11, 0.11, 2)
        left, top = (place * pitch).round().astype(int).tolist()
        body, stain = _draw_object(rng, label, x, y, haemoglobin)
        density[top : top + 2 * reach, left : left + 2 * reach] += stain
        bx, by, width, height = cv2.boundingRect((body > 0.5).astype(np.uint8))
        bx, by = bx + left - margin, by + top - margin
        truth = float(label == INFECTED)
        cells.append(Cell((bx, by, bx + width, by + height), label, truth, truth, truth))

    density = cv2.GaussianBlur(density[margin:-margin, margin:-margin], (0, 0), cell_size / 80)
    light = np.exp(-density) * (LAMP * rng.uniform(0.95, 1.03, 3)).astype(np.float32)
    light += rng.standard_normal((*light.shape[:2], 1), np.float32) * 1.5
    return DrawnField(light.clip(0, 255).astype(np.uint8), tuple(cells))


def _draw_object(
    rng: np.random.Generator, label: str, x: Array, y: Array, haemoglobin: Array
) -> tuple[Array, Array]:
    """An object's silhouette and optical density, on axes where a red cell has radius 1."""

    def blob(radius: float, at: Array | None = None, edge: float = 0.08) -> Array:
        dx, dy = (x, y) if at is None else (x - at[0], y - at[1])
        stretch, shear = rng.uniform(0.92, 1.08), rng.uniform(-0.1, 0.1)
        distance = np.hypot(dx * stretch + dy * shear, dy / stretch)
        return np.asarray((radius - distance) / edge + 0.5).clip(0, 1)[..., None]

    def heading(length: float) -> Array:
        angle = rng.uniform(0, 2 * np.pi)
        return length * np.array([np.cos(angle), np.sin(angle)])

    grain = cv2.GaussianBlur(rng.standard_normal(x.shape, np.float32), (0, 0), len(x) / 80)
    grain = (grain / grain.std())[..., None]
    if label == ARTEFACT:
        body = blob(rng.uniform(0.2, 0.32), edge=0.15)
        return body[..., 0], body * (0.45 + 0.1 * grain) * CHROMATIN
    if label == WHITE_CELL:
        body = blob(rng.uniform(1.2, 1.35))
        nucleus = np.max([blob(0.5, heading(0.5)) for _ in range(4)], axis=0)
        cytoplasm = body * (0.3 + 0.05 * grain) * CYTOPLASM
        return body[..., 0], cytoplasm + nucleus * (1 + 0.1 * grain) * CHROMATIN

    body = blob(rng.uniform(0.9, 1.06))
    pallor = blob(rng.uniform(0.25, 0.45), heading(0.08), edge=0.6) * rng.uniform(0.2, 0.6)
    stain = body * (1 - pallor + 0.015 * grain) * haemoglobin * rng.uniform(0.9, 1.1)
    if label == INFECTED:
        centre, radius = heading(rng.uniform(0.1, 0.45)), rng.uniform(0.26, 0.36)
        towards_dot = heading(1)
        vacuole = blob(radius - 0.09, centre + towards_dot * 0.04)
        ring = (blob(radius, centre) - vacuole).clip(0)
        dot = blob(rng.uniform(0.11, 0.15), centre + towards_dot * (radius - 0.04))
        stain = stain * (1 - 0.35 * vacuole) + ring * CYTOPLASM + dot * CHROMATIN
    return body[..., 0], stain
