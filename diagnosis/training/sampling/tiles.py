"""Cuts random tiles out of scenes for the two detectors."""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.training.data.scenes import (
    COMPOSED,
    DRAWN,
    NEGATIVE,
    PHOTO,
    REAL,
    SEEDED,
    UNBOXED,
    Scene,
    kind_weights,
)
from diagnosis.training.labels.fields import UNSURE
from diagnosis.training.sampling.augment import (
    beyond_rim,
    clutter,
    recolour,
    rephotograph,
    restain,
    stipple,
)
from diagnosis.vision.analysis import INFECTED, UNINFECTED, WHITE_CELL
from diagnosis.vision.arrays import Array, Boxes, Pixels
from diagnosis.vision.boxes import centres, cut_window, resize
from diagnosis.vision.crops import CELL
from diagnosis.vision.lighting import WHITE

TILE = 160


@dataclass(frozen=True)
class Tile:
    pixels: Pixels
    boxes: Boxes
    # Where the absence of a box proves nothing.
    ignored: Array


@dataclass(frozen=True)
class TilePolicy:
    targets: tuple[str, ...]
    # A target that shows less of itself than the second share is not boxed. Between the two
    # shares, finding it is neither right nor wrong.
    visible: tuple[float, float]
    shares: dict[str, float]
    # How often a tile is put round a target, rather than anywhere.
    centred: float
    # How often cells take any size, as they do before the cell size is known.
    any_size: float
    ignores_unboxed: bool


ALL_CELLS = TilePolicy(
    targets=(UNINFECTED, INFECTED, UNSURE, WHITE_CELL),
    visible=(0.42, 0.58),
    shares={REAL: 0.33, COMPOSED: 0.27, SEEDED: 0.28, NEGATIVE: 0.08, DRAWN: 0.04},
    centred=0.4,
    any_size=0.35,
    ignores_unboxed=True,
)
INFECTED_CELLS = TilePolicy(
    targets=(INFECTED,),
    visible=(0.1, 0.75),
    shares={REAL: 0.24, COMPOSED: 0.06, SEEDED: 0.34, NEGATIVE: 0.09, PHOTO: 0.25, DRAWN: 0.02},
    centred=0.7,
    any_size=0.0,
    ignores_unboxed=False,
)


class TileSampler:
    def __init__(self, scenes: list[Scene], policy: TilePolicy, cell_size: int) -> None:
        self.policy, self.cell_size = policy, cell_size
        self.scenes, self.weights = scenes, kind_weights(scenes, policy.shares)

    def __call__(self, rng: np.random.Generator, count: int) -> list[Tile]:
        chosen = rng.choice(len(self.scenes), count, p=self.weights)
        return [self._tile(rng, self.scenes[index]) for index in chosen]

    def _tile(self, rng: np.random.Generator, scene: Scene) -> Tile:
        policy = self.policy
        if rng.random() < policy.any_size / 8:
            return Tile(clutter(rng, TILE), np.empty((0, 4)), np.zeros((TILE, TILE), bool))
        size = self.cell_size * np.exp(rng.normal(0, 0.13))
        if rng.random() < policy.any_size:
            size = np.exp(rng.uniform(np.log(11), np.log(76)))
        extent = round(TILE * CELL / size)
        left, top = self._corner(rng, scene, extent)
        pixels = resize(cut_window(scene.pixels, left, top, extent, WHITE), TILE, TILE)
        boxes = (scene.boxes - (left, top, left, top)) * TILE / extent
        ignored = np.zeros((TILE, TILE), bool)
        if policy.ignores_unboxed:
            unboxed = resize(cut_window(scene.unboxed, left, top, extent, 0), TILE, TILE)
            ignored = cv2.dilate(unboxed, np.ones((5, 5), np.uint8)) > 0

        lit = np.ones((TILE, TILE), bool)
        if rng.random() < 0.15:
            lit = ~beyond_rim(rng, TILE, rng.uniform(10, 70))
        pixels = stipple(rng, pixels, size)
        pixels = recolour(rng, pixels, scene.cell_colour)
        pixels = rephotograph(rng, restain(rng, pixels), size / CELL + 0.2)
        pixels[~lit] = WHITE

        shown = share_shown(boxes, lit)
        wanted = np.isin(scene.labels, policy.targets)
        boxed = wanted & (shown >= policy.visible[1])
        unknown = np.isin(scene.labels, (UNSURE, UNBOXED) if policy.ignores_unboxed else UNSURE)
        moot = ~boxed & (wanted | unknown) & (shown > policy.visible[0])
        boxes = boxes.clip(0, TILE)
        for x0, y0, x1, y1 in boxes[moot].astype(int):
            ignored[y0:y1, x0:x1] = True
        for x0, y0, x1, y1 in boxes[boxed].astype(int):
            ignored[y0:y1, x0:x1] = False
        return mirror(rng, Tile(pixels, boxes[boxed], ignored & lit))

    def _corner(self, rng: np.random.Generator, scene: Scene, extent: int) -> list[int]:
        spare = np.array(scene.pixels.shape[1::-1]) - extent
        corner = rng.random(2) * spare
        rare = scene.where(INFECTED, WHITE_CELL, *[UNBOXED] * (scene.kind == NEGATIVE))
        if len(rare) and rng.random() < self.policy.centred:
            corner = centres(scene.boxes)[rng.choice(rare)] - rng.uniform(0.15, 0.85, 2) * extent
            corner = corner.clip(np.minimum(spare, 0) - 8, np.maximum(spare, 0) + 8)
        return [round(value) for value in corner]


def share_shown(boxes: Boxes, lit: Array) -> Array:
    total = cv2.integral(lit.astype(np.uint8))
    x0, y0, x1, y1 = boxes.round().astype(int).clip(0, TILE).T
    inside = total[y1, x1] - total[y0, x1] - total[y1, x0] + total[y0, x0]
    return np.asarray(inside / np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).clip(1))


def mirror(rng: np.random.Generator, tile: Tile) -> Tile:
    """One of the square's eight symmetries."""
    pixels, boxes, ignored = tile.pixels, tile.boxes.copy(), tile.ignored
    for axis in (0, 1):
        if rng.random() < 0.5:
            pixels, ignored = np.flip(pixels, axis), np.flip(ignored, axis)
            boxes[:, [1 - axis, 3 - axis]] = TILE - boxes[:, [3 - axis, 1 - axis]]
    if rng.random() < 0.5:
        pixels, boxes, ignored = pixels.swapaxes(0, 1), boxes[:, [1, 0, 3, 2]], ignored.T
    return Tile(pixels, boxes, ignored)
