"""Draws an update's batches, in which every site has a fixed share however large it is."""

from typing import Any

import numpy as np

from continual.method.penalty import Sampler
from diagnosis.training.data.scenes import Scene
from diagnosis.training.sampling.crop_pools import CropSampler
from diagnosis.training.sampling.tiles import ALL_CELLS, INFECTED_CELLS, TileSampler
from diagnosis.vision.bundle import Design

# Drawn by cell, one earlier site's heavy infections would crowd out the site being learnt.
NEW_SITE_SHARE = 0.4


def replaying(model: str, design: Design, new: list[Scene], earlier: list[list[Scene]]) -> Sampler:
    shares = [NEW_SITE_SHARE] + [(1 - NEW_SITE_SHARE) / len(earlier) for _ in earlier]
    return _mixed(model, design, [new, *earlier], shares)


def evenly(model: str, design: Design, sites: list[list[Scene]]) -> Sampler:
    return _mixed(model, design, sites, [1.0] * len(sites))


def _mixed(model: str, design: Design, sites: list[list[Scene]], shares: list[float]) -> Sampler:
    samplers = [_of_one_site(model, design, scenes) for scenes in sites]

    def draw(rng: np.random.Generator, count: int) -> Any:
        counts = rng.multinomial(count, np.divide(shares, sum(shares)))
        parts = [each(rng, n) for each, n in zip(samplers, counts, strict=True) if n]
        if model == "classifier":
            return tuple(map(np.concatenate, zip(*parts, strict=True)))
        return [tile for part in parts for tile in part]

    return draw


def _of_one_site(model: str, design: Design, scenes: list[Scene]) -> Sampler:
    if model == "cells":
        return TileSampler(scenes, ALL_CELLS, design.all_cells_size)
    if model == "infected":
        return TileSampler(scenes, INFECTED_CELLS, design.infected_cells_size)
    return CropSampler(scenes, np.empty(0, np.uint8), np.empty(0, bool))
