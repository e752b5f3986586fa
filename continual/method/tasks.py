"""How each of a bundle's models is fed, scored and compared with its parent.

Strategies and penalties take all that is particular to a model from this table.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np

from continual.method import distillation
from continual.method.penalty import Distance, Objective, Sampler
from continual.method.strategies import Plan
from diagnosis.training.data.scenes import Scene
from diagnosis.training.labels.fields import UNSURE
from diagnosis.training.models.networks import classifier_loss, detector_loss
from diagnosis.training.sampling.crop_pools import CropSampler
from diagnosis.training.sampling.tiles import ALL_CELLS, INFECTED_CELLS, TileSampler
from diagnosis.vision.bundle import Design

# A cell that nobody decided is UNSURE in a scene. As no target, it is left out of the loss.
DECIDED_CELLS = replace(ALL_CELLS, targets=tuple(set(ALL_CELLS.targets) - {UNSURE}))


@dataclass(frozen=True)
class Task:
    sampler: Callable[[list[Scene], Design], Sampler]
    # Makes one batch of several.
    join: Callable[[list[Any]], Any]
    loss: Objective
    distance: Distance
    batch_size: Callable[[Plan], int]
    # Of the plan's steps.
    step_share: float = 1


def _join_tiles(batches: list[Any]) -> Any:
    return [tile for batch in batches for tile in batch]


def _join_crops(batches: list[Any]) -> Any:
    return tuple(map(np.concatenate, zip(*batches, strict=True)))


_DETECTOR = (_join_tiles, detector_loss, distillation.DETECTORS, attrgetter("tiles"))
TASKS = {
    # Finding cells differs least from site to site.
    "cells": Task(
        lambda scenes, design: TileSampler(scenes, DECIDED_CELLS, design.all_cells_size),
        *_DETECTOR,
        step_share=1 / 3,
    ),
    "infected": Task(
        lambda scenes, design: TileSampler(scenes, INFECTED_CELLS, design.infected_cells_size),
        *_DETECTOR,
    ),
    "classifier": Task(
        lambda scenes, design: CropSampler(scenes, np.empty(0, np.uint8), np.empty(0, bool)),
        _join_crops,
        classifier_loss,
        distillation.CLASSIFIERS,
        attrgetter("crops"),
    ),
}
