from dataclasses import replace

import numpy as np
import pytest

from continual.method import batches
from continual.method.tasks import TASKS
from diagnosis.training.data.scenes import REAL
from diagnosis.training.synthesis.compose import drawn_scene
from diagnosis.vision.analysis import CLASSES
from diagnosis.vision.bundle import STARTER, Bundle


def test_a_large_earlier_site_crowds_out_neither_the_new_one_nor_a_small_one():
    rng = np.random.default_rng(0)
    scene = drawn_scene(rng)

    def site(label, fields):
        return [replace(scene, kind=REAL, labels=np.full(len(scene.labels), label))] * fields

    new, large, small = site("uninfected", 1), site("white_cell", 50), site("artefact", 1)
    draw = batches.replaying(TASKS["classifier"], Bundle.open(STARTER).design, new, [large, small])
    crops, likelihoods = draw(rng, 600)
    shares = dict(zip(CLASSES, (likelihoods[:, : len(CLASSES)] == 1).mean(0), strict=True))
    assert len(crops) == 600
    assert shares == pytest.approx(
        {"uninfected": 0.4, "infected": 0, "white_cell": 0.3, "artefact": 0.3}, abs=0.06
    )
