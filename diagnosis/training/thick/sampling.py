"""Draws augmented thick-film tiles for the detectors, and crops for the classifier.

Stain multiplies light, so laying one flattened field over another moves its real parasites and
debris into a second source.
"""

from dataclasses import replace

import cv2
import numpy as np

from diagnosis.training.data.scenes import REAL, SEEDED, Scene, balance, kind_weights
from diagnosis.training.labels.fields import UNSURE
from diagnosis.training.sampling.augment import rephotograph, restain
from diagnosis.training.sampling.crop_pools import CropSampler, Pool, cut_turned
from diagnosis.training.sampling.tiles import TILE, Tile, mirror, share_shown
from diagnosis.training.thick.seeding import CROWDED
from diagnosis.vision.analysis import ARTEFACT, CLASSES, INFECTED, WHITE_CELL
from diagnosis.vision.arrays import Array, Boxes, Pixels
from diagnosis.vision.boxes import (
    centres,
    contain,
    cut_square,
    cut_window,
    overlaps,
    resize,
    suppress,
)
from diagnosis.vision.bundle import Design
from diagnosis.vision.crops import CELL, CROP, thick_crop_extents
from diagnosis.vision.detection import Detections
from diagnosis.vision.lighting import WHITE
from diagnosis.vision.thick_objects import SAME_PARASITE_OVERLAP

TILE_SHARES = {REAL: 0.68, SEEDED: 0.26, CROWDED: 0.06}
CROP_SHARES = {
    (REAL, INFECTED): 0.24,
    (REAL, ARTEFACT): 0.44,
    (REAL, WHITE_CELL): 0.08,
    (SEEDED, INFECTED): 0.1,
    (SEEDED, ARTEFACT): 0.03,
    (SEEDED, WHITE_CELL): 0.04,
    (CROWDED, INFECTED): 0.05,
    (CROWDED, ARTEFACT): 0.02,
}
MOST_A_SCENE = 70
# Of the real specks that are drawn, once the detector's false alarms are among them.
FALSE_ALARM_SHARE = 0.7
# The surest false alarms are often parasites that nobody marked, so they weigh no more than this.
MOST_FALSE_ALARM_SCORE = 0.3
# Both sets miss a few parasites, so an unmarked speck may be one.
LIKELIHOODS = {
    INFECTED: {INFECTED: 1.0, ARTEFACT: 0.005},
    ARTEFACT: {ARTEFACT: 1.0, INFECTED: 0.03, WHITE_CELL: 0.02},
    WHITE_CELL: {WHITE_CELL: 1.0},
}


class ThickTiles:
    """Tiles for the detector that is named `model` in a bundle."""

    def __init__(self, scenes: list[Scene], model: str, design: Design) -> None:
        self.scenes, self.weights = scenes, kind_weights(scenes, TILE_SHARES)
        self.target, self.cell_size = {
            "cells": (WHITE_CELL, design.all_cells_size),
            "infected": (INFECTED, design.infected_cells_size),
        }[model]
        # White cells are found before the scale is known.
        self.spread = 0.35 if self.target == WHITE_CELL else 0.2

    def __call__(self, rng: np.random.Generator, count: int) -> list[Tile]:
        return [self._tile(rng) for _ in range(count)]

    def _tile(self, rng: np.random.Generator) -> Tile:
        pixels, boxes, labels = self._window(rng)
        if rng.random() < 0.4:
            more, more_boxes, more_labels = self._window(rng)
            marked = [
                b[each != ARTEFACT] for b, each in ((boxes, labels), (more_boxes, more_labels))
            ]
            if not overlaps(*marked).any():
                pixels = cv2.multiply(pixels, more, scale=1 / WHITE)
                boxes, labels = np.vstack([boxes, more_boxes]), np.hstack([labels, more_labels])
        shown = share_shown(boxes, np.ones((TILE, TILE), bool))
        boxed = (labels == self.target) & (shown >= 0.55)
        boxes, ignored = boxes.clip(0, TILE), np.zeros((TILE, TILE), bool)
        for x0, y0, x1, y1 in boxes[~boxed & np.isin(labels, (self.target, UNSURE))].astype(int):
            ignored[y0:y1, x0:x1] = True
        return mirror(rng, Tile(_vary(rng, pixels), boxes[boxed], ignored))

    def _window(self, rng: np.random.Generator) -> tuple[Pixels, Boxes, Array]:
        scene = self.scenes[rng.choice(len(self.scenes), p=self.weights)]
        extent = round(TILE * CELL / (self.cell_size * np.exp(rng.normal(0, self.spread))))
        spare = np.array(scene.pixels.shape[1::-1]) - extent
        corner = rng.random(2) * spare
        if len(targets := scene.where(self.target)) and rng.random() < 0.7:
            corner = centres(scene.boxes)[rng.choice(targets)] - rng.uniform(0.1, 0.9, 2) * extent
            corner = corner.clip(np.minimum(spare, 0) - 8, np.maximum(spare, 0) + 8)
        left, top = corner.round().astype(int).tolist()
        pixels = resize(cut_window(scene.pixels, left, top, extent, WHITE), TILE, TILE)
        boxes = (scene.boxes - (left, top, left, top)) * TILE / extent
        near = (boxes[:, 2:] > 0).all(1) & (boxes[:, :2] < TILE).all(1)
        return pixels, boxes[near], scene.labels[near]


class ThickCrops(CropSampler):
    def __init__(self, scenes: list[Scene]) -> None:
        self.pools = [pool for key in CROP_SHARES if (pool := _pool(*key, scenes)).rasters]
        self.debris = next((pool for pool in self.pools if pool.label == ARTEFACT), None)

    def add_false_alarms(self, found: list[tuple[Scene, Detections]]) -> None:
        """Draw the detector's false alarms too, as it boxes them.

        A scene's own specks are all small, so without these any large object passes for a parasite.
        """
        wrong = [(scene, _unlabelled(scene, each)) for scene, each in found]
        owners = [scene for scene, each in wrong for _ in each.boxes]
        if not (owners and self.debris):
            return
        boxes = np.vstack([each.boxes for _, each in wrong])
        scores = np.hstack([each.scores for _, each in wrong]).clip(max=MOST_FALSE_ALARM_SCORE)
        weights = balance([scene.source for scene in owners]) * scores
        share, specks = FALSE_ALARM_SHARE, self.debris
        mixed = replace(
            specks,
            rasters=specks.rasters + [scene.pixels for scene in owners],
            places=np.vstack([specks.places, _places(boxes)]),
            weights=np.hstack([specks.weights * (1 - share), weights * share / weights.sum()]),
        )
        self.pools = [mixed if pool is specks else pool for pool in self.pools]

    def __call__(self, rng: np.random.Generator, count: int) -> tuple[Pixels, Array]:
        shares = np.array([CROP_SHARES[pool.kind, pool.label] for pool in self.pools])
        crops, likelihoods = [], []
        for pool, wanted in zip(
            self.pools, rng.multinomial(count, shares / shares.sum()), strict=True
        ):
            for index in rng.choice(len(pool.rasters), wanted, p=pool.weights):
                crops.append(self._crop(rng, pool, index))
                likelihoods.append([LIKELIHOODS[pool.label].get(name, 0.0) for name in CLASSES])
        return np.stack(crops), np.array(likelihoods, np.float32)

    def _crop(self, rng: np.random.Generator, pool: Pool, index: int) -> Pixels:
        place = pool.places[index] * (1, 1, np.exp(rng.normal(0, 0.2))) + (
            *rng.normal(0, 2.2, 2),
            0,
        )
        raster = pool.rasters[index]
        if place[2] > 2 * CROP:  # Shrunk first, since turning alone would alias.
            raster = cut_square(raster, place[0], place[1], 1.5 * place[2], CROP * 3 // 2, WHITE)
            place = np.array([CROP * 0.75, CROP * 0.75, CROP])
        crop = cut_turned(raster, place, rng.uniform(0, 360))
        if self.debris and rng.random() < 0.3:
            other = rng.integers(len(self.debris.rasters))
            beside = self.debris.places[other] + (rng.uniform(18, 40), rng.uniform(-20, 20), 0)
            backdrop = cut_turned(self.debris.rasters[other], beside, rng.uniform(0, 360))
            crop = cv2.multiply(crop, backdrop, scale=1 / WHITE)
        return _vary(rng, cv2.flip(crop, 1) if rng.random() < 0.5 else crop, CROP / place[2])


def _pool(kind: str, label: str, scenes: list[Scene]) -> Pool:
    owners, boxes = [], [np.empty((0, 4))]
    for scene in (scene for scene in scenes if scene.kind == kind):
        chosen = scene.where(label)
        # A crowded field's own specks stay, or having neighbours would mark a parasite.
        if scene.altered is not None and (kind, label) != (CROWDED, ARTEFACT):
            chosen = chosen[scene.altered[chosen]]
        owners += [scene] * len(chosen[:MOST_A_SCENE])
        boxes.append(scene.boxes[chosen[:MOST_A_SCENE]])
    places, weights = _places(np.vstack(boxes)), balance([scene.source for scene in owners])
    return Pool(kind, label, [scene.pixels for scene in owners], places, [], [], weights)


def _places(boxes: Boxes) -> Array:
    return np.column_stack([centres(boxes), thick_crop_extents(boxes)])


def _unlabelled(scene: Scene, found: Detections) -> Detections:
    known = scene.boxes[scene.labels != ARTEFACT]
    found = found[suppress(found.boxes, found.scores, SAME_PARASITE_OVERLAP)]
    inside = contain(known + (-3, -3, 3, 3), centres(found.boxes))
    return found[np.flatnonzero(~(inside.T | contain(found.boxes, centres(known))).any(1))]


def _vary(rng: np.random.Generator, pixels: Pixels, blur: float = 1.0) -> Pixels:
    """Thick films vary more than thin ones, so the stain is sometimes changed twice."""
    for _ in range(1 + (rng.random() < 0.4)):
        pixels = restain(rng, pixels)
    return rephotograph(rng, pixels, blur)
