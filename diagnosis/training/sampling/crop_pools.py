"""Draws balanced batches of cell crops for the classifier."""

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
    balance,
)
from diagnosis.training.sampling.augment import (
    beyond_rim,
    recolour,
    rephotograph,
    restain,
    stipple,
)
from diagnosis.vision.analysis import ARTEFACT, CLASSES, INFECTED, STAGES, UNINFECTED, WHITE_CELL
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import centres
from diagnosis.vision.crops import CELL, CROP, crop_extents
from diagnosis.vision.lighting import WHITE
from diagnosis.vision.stained_objects import cell_colour

# A single-cell image, as `smearlab classify` gets them.
SINGLE = "single"

SHARES = {
    (REAL, INFECTED): 0.09,
    (REAL, UNINFECTED): 0.11,
    (REAL, UNBOXED): 0.02,
    (REAL, WHITE_CELL): 0.012,
    (REAL, ARTEFACT): 0.006,
    (NEGATIVE, UNINFECTED): 0.09,
    (NEGATIVE, UNBOXED): 0.035,
    (PHOTO, INFECTED): 0.13,
    (PHOTO, UNINFECTED): 0.22,
    (PHOTO, UNBOXED): 0.03,
    (COMPOSED, INFECTED): 0.05,
    (COMPOSED, UNINFECTED): 0.05,
    (COMPOSED, WHITE_CELL): 0.004,
    (COMPOSED, ARTEFACT): 0.012,
    (SEEDED, INFECTED): 0.17,
    (SEEDED, UNINFECTED): 0.065,
    (SEEDED, WHITE_CELL): 0.035,
    (SEEDED, ARTEFACT): 0.008,
    (SINGLE, INFECTED): 0.04,
    (SINGLE, UNINFECTED): 0.04,
    (DRAWN, INFECTED): 0.008,
    (DRAWN, UNINFECTED): 0.008,
    (DRAWN, WHITE_CELL): 0.002,
    (DRAWN, ARTEFACT): 0.002,
}
# NLM names no stage. Its parasites are P. falciparum, which circulates mostly as rings.
UNSTAGED_FALCIPARUM = np.array([1, 0.6, 0.3, 0.3])


@dataclass
class Pool:
    """Objects of one kind and label."""

    kind: str
    label: str
    rasters: list[Pixels]
    # Each object's centre and extent in its raster.
    places: Array
    stages: list[str]
    cell_colours: list[Array]
    # How often each is drawn.
    weights: Array

    def crops(self) -> Pixels:
        return np.stack(
            [cut_turned(*pair, 0) for pair in zip(self.rasters, self.places, strict=True)]
        )


def label_likelihood(kind: str, label: str, stage: str = "") -> Array:
    """How likely each true class, then each true stage, is to have been given this label.

    Public labels are a little noisy. Saying so keeps a wrong one from being learnt by heart.
    """
    probabilities = dict.fromkeys(CLASSES, 0.0) | {label: 1.0}
    if label == UNBOXED:
        # Some public fields leave their doubtful parasites unboxed.
        probabilities |= {UNINFECTED: 1.0, WHITE_CELL: 1.0, ARTEFACT: 1.0}
        probabilities[INFECTED] = 0.08 if kind == REAL else 0.005
    elif label == UNINFECTED and kind != DRAWN:
        probabilities[INFECTED] = 0.005
    elif label == INFECTED and not stage and kind in (SINGLE, COMPOSED, SEEDED):
        probabilities[UNINFECTED] = 0.02 if kind == SINGLE else 0.008
    stages = np.ones(len(STAGES))
    if stage:
        stages = np.where(np.array(STAGES) == stage, 1, 0.02)
    elif label == INFECTED and kind in (SINGLE, COMPOSED, SEEDED, PHOTO):
        stages = UNSTAGED_FALCIPARUM
    return np.array([*(probabilities[name] for name in CLASSES), *stages], np.float32)


class CropSampler:
    def __init__(self, scenes: list[Scene], singles: Pixels, singles_infected: Array) -> None:
        pools = (
            _single_cell_pool(label, singles[singles_infected == (label == INFECTED)])
            if kind == SINGLE
            else _scene_pool(kind, label, [scene for scene in scenes if scene.kind == kind])
            for kind, label in SHARES
        )
        self.pools = [pool for pool in pools if pool.rasters]

    def __call__(self, rng: np.random.Generator, count: int) -> tuple[Pixels, Array]:
        shares = np.array([SHARES[pool.kind, pool.label] for pool in self.pools])
        crops, likelihoods = [], []
        for pool, wanted in zip(
            self.pools, rng.multinomial(count, shares / shares.sum()), strict=True
        ):
            for index in rng.choice(len(pool.rasters), wanted, p=pool.weights) if wanted else ():
                crops.append(_augmented(rng, pool, index))
                likelihoods.append(label_likelihood(pool.kind, pool.label, pool.stages[index]))
        return np.stack(crops), np.stack(likelihoods)


def _single_cell_pool(label: str, crops: Pixels) -> Pool:
    places = np.tile((CROP / 2, CROP / 2, CROP), (len(crops), 1))
    colours, blanks = [cell_colour(crop) for crop in crops], [""] * len(crops)
    return Pool(SINGLE, label, list(crops), places, blanks, colours, balance(blanks))


def _scene_pool(kind: str, label: str, scenes: list[Scene]) -> Pool:
    owners, places, stages = [], [], []
    for scene in scenes:
        chosen = scene.where(label)
        if scene.altered is not None:
            chosen = chosen[scene.altered[chosen]]
        boxes = scene.boxes[chosen]
        owners += [scene] * len(chosen)
        places += np.column_stack([centres(boxes), crop_extents(boxes)]).tolist()
        stages += scene.stages[chosen].tolist()
    rasters, colours = [each.pixels for each in owners], [each.cell_colour for each in owners]
    weights = balance([scene.source for scene in owners])
    return Pool(kind, label, rasters, np.array(places), stages, colours, weights)


def _augmented(rng: np.random.Generator, pool: Pool, index: int) -> Pixels:
    x, y, extent = pool.places[index]
    shift = rng.normal(0, 2, 2)
    place = np.array([x + shift[0], y + shift[1], extent * np.exp(rng.normal(0, 0.11))])
    crop = cut_turned(pool.rasters[index], place, rng.uniform(0, 360))
    if pool.kind != SINGLE:
        crop = stipple(rng, crop, CELL)
    crop = recolour(rng, crop, pool.cell_colours[index])
    crop = rephotograph(rng, restain(rng, cv2.flip(crop, 1) if rng.random() < 0.5 else crop))
    if rng.random() < 0.08:
        # The rim must not take an infected cell's parasite away.
        crop[beyond_rim(rng, CROP, rng.uniform(20 if pool.label == INFECTED else 4, 30))] = WHITE
    return crop


def cut_turned(raster: Pixels, place: Array, angle: float) -> Pixels:
    x, y, extent = place - (0.5, 0.5, 0)
    matrix = cv2.getRotationMatrix2D((x, y), angle, CROP / extent)
    matrix[:, 2] += (CROP - 1) / 2 - x, (CROP - 1) / 2 - y
    return cv2.warpAffine(
        raster, matrix, (CROP, CROP), flags=cv2.INTER_CUBIC, borderValue=(WHITE,) * 3
    )
