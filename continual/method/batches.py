"""Draws an update's batches, in which every site has a fixed share however large it is."""

from typing import Any

import numpy as np

from continual.method.penalty import Sampler
from continual.method.tasks import Task
from diagnosis.training.data.scenes import Scene
from diagnosis.vision.bundle import Design

# Drawn by cell, one earlier site's heavy infections would crowd out the site being learnt.
NEW_SITE_SHARE = 0.4


def replaying(task: Task, design: Design, new: list[Scene], earlier: list[list[Scene]]) -> Sampler:
    shares = [NEW_SITE_SHARE] + [(1 - NEW_SITE_SHARE) / len(earlier) for _ in earlier]
    return _mixed(task, design, [new, *earlier], shares)


def evenly(task: Task, design: Design, sites: list[list[Scene]]) -> Sampler:
    return _mixed(task, design, sites, [1.0] * len(sites))


def _mixed(task: Task, design: Design, sites: list[list[Scene]], shares: list[float]) -> Sampler:
    samplers = [task.sampler(scenes, design) for scenes in sites]

    def draw(rng: np.random.Generator, count: int) -> Any:
        counts = rng.multinomial(count, np.divide(shares, sum(shares)))
        return task.join([each(rng, n) for each, n in zip(samplers, counts, strict=True) if n])

    return draw
