"""Prepares reviewed fields for training, so that what nobody decided is left out of the loss."""

from dataclasses import replace

import numpy as np

from continual.method.partial_labels import UNDECIDED, PartlyLabelledField
from diagnosis.training.data.corpus import Corpus
from diagnosis.training.data.scenes import REAL, UNBOXED, Scene, cell_size, make_scene
from diagnosis.training.labels.fields import UNSURE, LabelledField
from diagnosis.training.thick.scenes import thick_scenes
from diagnosis.vision.analysis import UNINFECTED
from diagnosis.vision.images import decode


def as_scenes(fields: tuple[LabelledField, ...]) -> list[Scene]:
    whole, scenes = [], []
    for field in fields:
        if not isinstance(field, PartlyLabelledField):
            whole.append(field)
        elif scene := _partly_decided(field):
            scenes.append(scene)
    return Corpus({"fields": whole}).real_scenes() + scenes


def _partly_decided(field: LabelledField) -> Scene | None:
    """Mark as UNSURE the undecided cells, and the stained things that have no box.

    The cell detector heeds only the decided boxes. With a few cells and much background to learn
    from, it would come to find fewer cells.
    """
    size = cell_size(tuple(replace(cell, label=UNINFECTED) for cell in field.cells))
    if size is None:
        return None
    scene = make_scene(REAL, decode(field.image.read_bytes()), field.cells, size)
    unknown = np.isin(scene.labels, [UNDECIDED, UNBOXED])
    return replace(
        scene, labels=np.where(unknown, UNSURE, scene.labels), unboxed=np.ones_like(scene.unboxed)
    )


def as_thick_scenes(fields: tuple[LabelledField, ...]) -> list[Scene]:
    scenes = thick_scenes(fields)
    for field, scene in zip(fields, scenes, strict=True):
        if isinstance(field, PartlyLabelledField):
            # The specks that were found beside the field's own cells come last.
            scene.labels[len(field.cells) :] = UNSURE
            scene.labels[scene.labels == UNDECIDED] = UNSURE
    return scenes
