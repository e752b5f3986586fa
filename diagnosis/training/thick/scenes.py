"""Prepares a labelled thick-film field for training."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from diagnosis.training.data.scenes import DRAWN, REAL, Scene
from diagnosis.training.labels.fields import UNSURE, LabelledCell, LabelledField
from diagnosis.vision.analysis import ARTEFACT, INFECTED, WHITE_CELL
from diagnosis.vision.arrays import Array, Boxes, Pixels
from diagnosis.vision.boxes import centres, contain, sizes
from diagnosis.vision.crops import CELL
from diagnosis.vision.film_evidence import even_light
from diagnosis.vision.images import Picture, decode
from diagnosis.vision.lighting import WHITE
from diagnosis.vision.pipeline import QUICK_SIDE
from diagnosis.vision.thick_field import flatten_thick, guess_cell_size, white_cell_size
from diagnosis.vision.thick_synthetic import draw_thick_field

# Sets leave very different room round a ring, so every small parasite gets a box of this side.
PARASITE_SIDE = 24
MOST_SPECKS = 70


def thick_scenes(fields: Iterable[LabelledField], source: str = "") -> list[Scene]:
    return [
        make_thick_scene(decode(field.image.read_bytes(), QUICK_SIDE), field.cells, source)
        for field in fields
    ]


def drawn_scenes(rng: np.random.Generator, count: int = 1) -> list[Scene]:
    """Fields of the demo's kind."""
    scenes = []
    for seed in rng.integers(10**6, 10**9, count).tolist():
        thick = draw_thick_field(seed, parasites=20, white_cells=10, platelets=20)
        cells = tuple(LabelledCell(cell.box, cell.label) for cell in thick.cells)
        scenes.append(make_thick_scene(Picture.of(thick.pixels), cells, DRAWN))
    return scenes


def make_thick_scene(picture: Picture, cells: tuple[LabelledCell, ...], source: str = "") -> Scene:
    """Flatten a field as analysis will. Every speck that is in no box becomes an artefact."""
    lighting = picture.lighting
    boxes = np.array([cell.box for cell in cells], float).reshape(-1, 4) * picture.scale
    labels = np.array([cell.label for cell in cells], "U12")
    white = labels == WHITE_CELL
    boxes[white] = np.reshape([_nucleus(picture.pixels, box) for box in boxes[white]], (-1, 4))
    scale = CELL / white_cell_size(guess_cell_size(lighting), sizes(boxes[white]))
    pixels = flatten_thick(picture, scale)
    boxes = (boxes - lighting.window[:2] * 2) * scale
    boxes[labels == INFECTED] = parasite_boxes(boxes[labels == INFECTED])
    # Where no white cell is marked, they may not have been looked for.
    nuclei = _outside(_nucleus_like(pixels), boxes) if not white.any() else np.empty((0, 4))
    specks = _outside(_specks(pixels), np.vstack([boxes, nuclei]))[:MOST_SPECKS]
    labels = np.array([*labels, *[UNSURE] * len(nuclei), *[ARTEFACT] * len(specks)], "U12")
    unboxed = np.zeros(pixels.shape[:2], np.uint8)
    stages = np.full(len(labels), "", "U12")
    return Scene(REAL, pixels, np.vstack([boxes, nuclei, specks]), labels, stages, unboxed, source)


def evenly_lit_scene(picture: Picture, cells: tuple[LabelledCell, ...], source: str = "") -> Scene:
    """The same scene with its clouds and its stain as photographed, to compose whole photos."""
    scene = make_thick_scene(picture, cells, source)
    scale = max(scene.pixels.shape) / picture.lighting.longer_side
    return replace(scene, pixels=even_light(picture, scale))


def parasite_boxes(boxes: Boxes) -> Boxes:
    small = sizes(boxes) < 1.6 * PARASITE_SIDE
    return np.where(small[:, None], _squares(centres(boxes), PARASITE_SIDE), boxes)


def _nucleus(pixels: Pixels, box: Array) -> Array:
    """Shrink a box onto its dark part. The scale comes from these, so they must not be loose."""
    x0, y0, x1, y1 = box.round().astype(int).clip(0)
    green = pixels[y0:y1, x0:x1, 1]
    if min(green.shape) < 4:
        return box
    _, dark = cv2.threshold(cv2.blur(green, (3, 3)), 0, 1, cv2.THRESH_OTSU | cv2.THRESH_BINARY_INV)
    rows, columns = np.nonzero(dark)
    if dark.mean() < 0.1:
        return box
    (left, right), (top, bottom) = np.percentile(columns, (1, 99)), np.percentile(rows, (1, 99))
    margin = 0.1 * max(right - left, bottom - top)
    return np.array(
        [x0 + left - margin, y0 + top - margin, x0 + right + margin, y0 + bottom + margin]
    )


def _specks(flat: Pixels) -> Boxes:
    """Boxes on the dark spots of a dot's and of a platelet's size, the darkest first."""
    green = flat[..., 1].astype(np.float32)
    fine, middle, coarse = (cv2.GaussianBlur(green, (0, 0), sigma) for sigma in (1.5, 4, 10))
    depth = np.maximum(middle - fine, 0.6 * (coarse - middle))
    rows, columns = np.nonzero((depth == cv2.dilate(depth, np.ones((21, 21)))) & (depth > 4))
    order = np.argsort(-depth[rows, columns], kind="stable")
    return _squares(np.column_stack([columns, rows])[order], PARASITE_SIDE)


def _nucleus_like(flat: Pixels) -> Boxes:
    dark = (flat[..., 1] < 0.5 * WHITE).astype(np.uint8)
    stats = cv2.connectedComponentsWithStats(dark)[2][1:]
    stats = stats[stats[:, cv2.CC_STAT_AREA] > 0.25 * CELL**2]
    return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]).astype(float)


def _outside(found: Boxes, labelled: Boxes) -> Boxes:
    return found[~contain(labelled + (-5, -5, 5, 5), centres(found)).any(0)]


def _squares(middles: Array, side: float) -> Boxes:
    return np.hstack([middles - side / 2, middles + side / 2]).reshape(-1, 4)
