import numpy as np
import pytest

from xai.study import cost
from xai.study.recipe import Model


def test_resnets_size_is_the_papers_and_its_memory_owes_nothing_to_the_study():
    ballast = np.ones(300 * 2**20, np.uint8)
    figures = cost.measure_apart(Model(backbone="resnet18", pretrained=False), 2)
    assert figures["parameters"] == pytest.approx(11.18e6, rel=0.001)
    assert figures["flops"] == pytest.approx(1.82e9, rel=0.005)
    weights = 4 * figures["parameters"] / 2**20
    assert figures["peak_memory_mb"] - figures["libraries_mb"] > weights
    assert figures["libraries_mb"] < cost._peak_megabytes() - ballast.nbytes / 2**21
