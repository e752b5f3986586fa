"""Draws balanced batches of cell crops for the classifier."""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.training.data.scenes import (
    COMPOSED,
    DRAWN,
    MICROSCOPE,
    PHOTO,
    REAL,
    SEEDED,
    UNBOXED,
    Scene,
)
from diagnosis.training.sampling.augment import (
    beyond_rim,
    fade,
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

# A single-cell image, as `smearlab classify` gets them.
SINGLE = "single"

SHARES = {
    (REAL, INFECTED): 0.1,
    (REAL, UNINFECTED): 0.17,
    (REAL, UNBOXED): 0.04,
    (REAL, WHITE_CELL): 0.015,
    (REAL, ARTEFACT): 0.01,
    (PHOTO, INFECTED): 0.03,
    (PHOTO, UNBOXED): 0.06,
    (COMPOSED, INFECTED): 0.14,
    (COMPOSED, UNINFECTED): 0.19,
    (COMPOSED, WHITE_CELL): 0.015,
    (COMPOSED, ARTEFACT): 0.03,
    (SEEDED, INFECTED): 0.11,
    (SEEDED, UNINFECTED): 0.02,
    (SINGLE, INFECTED): 0.08,
    (SINGLE, UNINFECTED): 0.08,
    (DRAWN, INFECTED): 0.008,
    (DRAWN, UNINFECTED): 0.008,
    (DRAWN, WHITE_CELL): 0.002,
    (DRAWN, ARTEFACT): 0.002,
}
# NLM names no stage. Its parasites are P. falciparum, which circulates mostly as rings.
UNSTAGED_FALCIPARUM = np.array([1, 0.6, 0.3, 0.3])


@dataclass
class Pool:
    """Objects of one kind and label: each one's raster, centre and extent."""

    rasters: list[Pixels]
    places: Array
    stages: list[str]
    share: float
    kind: str
    label: str
    weights: Array | None = None

    def crops(self) -> Pixels:
        return np.stack([_cut(*pair, 0) for pair in zip(self.rasters, self.places, strict=True)])


def label_likelihood(kind: str, label: str, stage: str = "") -> Array:
    """How likely each true class, then each true stage, is to have been given this label.

    Public labels are a little noisy. Saying so keeps a wrong one from being learnt by heart.
    """
    probabilities = dict.fromkeys(CLASSES, 0.0) | {label: 1.0}
    if label == UNBOXED:
        # Some public fields leave their doubtful parasites unboxed.
        probabilities |= {UNINFECTED: 1.0, WHITE_CELL: 1.0, ARTEFACT: 1.0}
        probabilities[INFECTED] = 0.02 if kind == PHOTO else 0.08
    elif label == UNINFECTED and kind != DRAWN:
        probabilities[INFECTED] = 0.005
    elif label == INFECTED and kind in (SINGLE, COMPOSED, SEEDED):
        probabilities[UNINFECTED] = 0.02 if kind == SINGLE else 0.008
    stages = np.ones(len(STAGES))
    if stage:
        stages = np.where(np.array(STAGES) == stage, 1, 0.02)
    elif label == INFECTED and kind in (SINGLE, COMPOSED, SEEDED, PHOTO):
        stages = UNSTAGED_FALCIPARUM
    return np.array([*(probabilities[name] for name in CLASSES), *stages], np.float32)


class CropSampler:
    def __init__(self, scenes: list[Scene], singles: Pixels, singles_infected: Array) -> None:
        self.pools = []
        for (kind, label), share in SHARES.items():
            if kind == SINGLE:
                rasters = list(singles[singles_infected == (label == INFECTED)])
                places = [(CROP / 2, CROP / 2, CROP)] * len(rasters)
                stages = [""] * len(rasters)
            else:
                rasters, places, stages = [], [], []
                for scene in (scene for scene in scenes if scene.kind == kind):
                    boxes = scene.boxes[scene.where(label)]
                    stages += scene.stages[scene.where(label)].tolist()
                    rasters += [scene.pixels] * len(boxes)
                    places += np.column_stack([centres(boxes), crop_extents(boxes)]).tolist()
            if rasters:
                self.pools.append(Pool(rasters, np.array(places), stages, share, kind, label))

    def __call__(self, rng: np.random.Generator, count: int) -> tuple[Pixels, Array]:
        shares = np.array([pool.share for pool in self.pools])
        crops, likelihoods = [], []
        for pool, wanted in zip(
            self.pools, rng.multinomial(count, shares / shares.sum()), strict=True
        ):
            for index in rng.choice(len(pool.rasters), wanted, p=pool.weights):
                crops.append(_augmented(rng, pool, index))
                likelihoods.append(label_likelihood(pool.kind, pool.label, pool.stages[index]))
        return np.stack(crops), np.stack(likelihoods)


def _augmented(rng: np.random.Generator, pool: Pool, index: int) -> Pixels:
    x, y, extent = pool.places[index]
    shift = rng.normal(0, 2, 2)
    place = np.array([x + shift[0], y + shift[1], extent * np.exp(rng.normal(0, 0.11))])
    crop = _cut(pool.rasters[index], place, rng.uniform(0, 360))
    if pool.kind != SINGLE:
        crop = stipple(rng, crop, CELL)
    if pool.kind in MICROSCOPE:
        crop = recolour(rng, fade(rng, crop))
    crop = rephotograph(rng, restain(rng, cv2.flip(crop, 1) if rng.random() < 0.5 else crop))
    if rng.random() < 0.08:
        # The rim must not take an infected cell's parasite away.
        crop[beyond_rim(rng, CROP, rng.uniform(20 if pool.label == INFECTED else 4, 30))] = WHITE
    return crop


def _cut(raster: Pixels, place: Array, angle: float) -> Pixels:
    x, y, extent = place - (0.5, 0.5, 0)
    matrix = cv2.getRotationMatrix2D((x, y), angle, CROP / extent)
    matrix[:, 2] += (CROP - 1) / 2 - x, (CROP - 1) / 2 - y
    return cv2.warpAffine(
        raster, matrix, (CROP, CROP), flags=cv2.INTER_CUBIC, borderValue=(WHITE,) * 3
    )
