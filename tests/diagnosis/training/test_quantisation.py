import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator

from diagnosis.training.models.export import export_model, trace_detector
from diagnosis.training.models.networks import Detector, eager_graph, trainable_models
from diagnosis.vision.runtime import load_small_graph
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis.smears import starter

PIXELS = np.ascontiguousarray(draw_field(1, infected=30, cell_size=28).pixels[None, :160, :288])

RUN = """
import sys, numpy
from diagnosis.vision.runtime import load_small_graph
folder = sys.argv[1]
found = load_small_graph(f"{folder}/infected.onnx")(numpy.load(f"{folder}/pixels.npy"))
numpy.save(f"{folder}/found.npy", found)
"""


@pytest.fixture(scope="module")
def detector():
    return trainable_models(starter().bundle)["infected"]


@pytest.fixture(scope="module")
def exported(detector, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    export_model(detector, folder, "infected")
    return folder / "infected.onnx"


def test_before_quantisation_the_graph_gives_what_the_network_does(detector, tmp_path):
    onnx.save(trace_detector(detector), tmp_path / "floats.onnx")
    found = load_small_graph(tmp_path / "floats.onnx")(PIXELS)
    assert found == pytest.approx(eager_graph(detector)(PIXELS), abs=0.001)


@pytest.mark.parametrize("architecture", ["yolov5-slim", "yolov5n"], ids=["ReLU", "SiLU"])
def test_an_untrained_network_can_be_served(tmp_path, architecture):
    torch.manual_seed(0)
    network = Detector(architecture).eval()
    export_model(network, tmp_path, "cells")
    found = load_small_graph(tmp_path / "cells.onnx")(PIXELS)
    assert found == pytest.approx(eager_graph(network)(PIXELS), abs=0.01)


@pytest.mark.starter
def test_quantised_scores_and_boxes_stay_close_and_unbiased(detector, exported):
    ours, theirs = load_small_graph(exported)(PIXELS)[0], eager_graph(detector)(PIXELS)[0]
    found = theirs[4] > 0.05
    errors = (ours - theirs)[:, found]
    assert found.sum() > 30
    assert abs(errors[4].mean()) < 0.02
    assert errors[4].std() < 0.03
    assert errors[:4].std() < 0.4


@pytest.mark.parametrize("instructions", ["ALL", "AVX2", "AVX"])
def test_every_processor_gives_the_result_that_onnx_defines(exported, instructions):
    """One activation that is rounded the other way would move a score by far more than this."""
    pixels = np.concatenate([PIXELS[:, :96, :128], np.full((1, 32, 128, 3), 255, np.uint8)], 1)
    np.save(exported.parent / "pixels.npy", pixels)
    settings = os.environ | {"ONEDNN_MAX_CPU_ISA": instructions}
    subprocess.check_call([sys.executable, "-c", RUN, exported.parent], env=settings)
    model = onnx.load(exported)
    assert sum(node.op_type == "QuantizeLinear" for node in model.graph.node) > 30
    model.opset_import[0].version = 19  # The first in which the reference can dequantise.
    (wanted,) = ReferenceEvaluator(model).run(None, {"pixels": pixels})
    found = np.load(exported.parent / "found.npy")
    assert found[0, 4] == pytest.approx(wanted[0, 4], abs=1e-5)
    assert found == pytest.approx(wanted, abs=1e-3)
