"""Prepares reviewed fields for training, so that what nobody decided is left out of the loss."""

from dataclasses import replace

import numpy as np

from continual.method.samples import UNDECIDED
from diagnosis.training.data.corpus import Corpus
from diagnosis.training.data.scenes import REAL, UNBOXED, Scene, cell_size, make_scene
from diagnosis.training.labels.fields import UNSURE, LabelledField
from diagnosis.vision.analysis import UNINFECTED
from diagnosis.vision.images import decode


def as_scenes(fields: tuple[LabelledField, ...]) -> list[Scene]:
    whole, scenes = [], []
    for field in fields:
        if not any(cell.label == UNDECIDED for cell in field.cells):
            whole.append(field)
        elif scene := _partly_decided(field):
            scenes.append(scene)
    return Corpus({"fields": whole}).real_scenes() + scenes


def _partly_decided(field: LabelledField) -> Scene | None:
    """Mark as UNSURE the undecided cells, and the stained things that have no box."""
    size = cell_size(tuple(replace(cell, label=UNINFECTED) for cell in field.cells))
    if size is None:
        return None
    scene = make_scene(REAL, decode(field.image.read_bytes()), field.cells, size)
    unknown = np.isin(scene.labels, [UNDECIDED, UNBOXED])
    return replace(scene, labels=np.where(unknown, UNSURE, scene.labels))
