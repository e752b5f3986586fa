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
from continual.method.scenes import as_scenes, as_thick_scenes
from continual.method.strategies import Plan
from diagnosis.training.data.scenes import Scene
from diagnosis.training.labels.fields import UNSURE, LabelledField
from diagnosis.training.models.networks import classifier_loss, detector_loss
from diagnosis.training.sampling.crop_pools import CropSampler
from diagnosis.training.sampling.tiles import ALL_CELLS, INFECTED_CELLS, TileSampler
from diagnosis.training.synthesis.compose import drawn_scene
from diagnosis.training.thick.sampling import ThickCrops, ThickTiles
from diagnosis.training.thick.scenes import drawn_scenes
from diagnosis.vision.analysis import THICK, THIN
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
THICK_TASKS = {
    "cells": replace(
        TASKS["cells"], sampler=lambda scenes, design: ThickTiles(scenes, "cells", design)
    ),
    "infected": replace(
        TASKS["infected"], sampler=lambda scenes, design: ThickTiles(scenes, "infected", design)
    ),
    "classifier": replace(TASKS["classifier"], sampler=lambda scenes, design: ThickCrops(scenes)),
}


@dataclass(frozen=True)
class FilmTraining:
    tasks: dict[str, Task]
    prepare: Callable[[tuple[LabelledField, ...]], list[Scene]]
    # The demo's drawn fields belong to no site, so each update sees some.
    drawn_scenes: Callable[[np.random.Generator], list[Scene]]


TRAINING = {
    THIN: FilmTraining(TASKS, as_scenes, lambda rng: [drawn_scene(rng)]),
    THICK: FilmTraining(THICK_TASKS, as_thick_scenes, drawn_scenes),
}
