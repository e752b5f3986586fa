"""Leaves out of training the unmarked objects that are probably parasites.

Labellers pass over parasites at the rim, in clumps and in crowded fields. Taught as healthy, and
then drawn often as hard cases, these would teach the models to miss their like.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from diagnosis.training.data.scenes import UNBOXED, Scene
from diagnosis.training.labels.fields import UNSURE
from diagnosis.vision.analysis import CLASSES, INFECTED, UNINFECTED
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.crops import cut_cells
from diagnosis.vision.prefilter import MOST_SPOT, stain

SURE = 0.95


def doubt_unmarked(scene: Scene, look: Callable[[Pixels], Array]) -> Scene:
    """`look` gives an earlier classifier's probabilities. A field with no parasite is trusted."""
    if not len(scene.where(INFECTED)):
        return scene
    unmarked = scene.where(UNINFECTED, UNBOXED)
    crops = cut_cells(scene.pixels, scene.boxes[unmarked])
    spotted = (stain(crops)[0] > MOST_SPOT) | (scene.labels[unmarked] == UNBOXED)
    likely = look(crops[spotted])[:, CLASSES.index(INFECTED)] > SURE
    doubted = np.isin(np.arange(len(scene.labels)), unmarked[spotted][likely])
    return replace(scene, labels=np.where(doubted, UNSURE, scene.labels))
