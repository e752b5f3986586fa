"""Score-CAM from a bundle's served graph, with no torch."""

from functools import partial

import numpy as np
from scipy.special import logsumexp

from diagnosis.vision.analysis import CLASSES
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.lighting import WHITE
from diagnosis.vision.pipeline import Analyser
from diagnosis.vision.runtime import openvino
from xai.attribution.methods import FINE_GRID, TARGET, Cost
from xai.attribution.score_cam import score_cam
from xai.attribution.views import TURNS, merge_views


class ServedClassifier:
    def __init__(self, analyser: Analyser) -> None:
        self.graph, self.needs_tta = analyser.graphs.classifier, analyser.needs_tta
        core = openvino.Core()
        model = core.read_model(analyser.bundle.folder / "classifier.onnx")
        layers = openvino.Model(_tapped_layers(model), model.get_parameters())
        options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
        self.layers = core.compile_model(layers, "CPU", options | {"ENABLE_CPU_PINNING": False})

    def view_count(self, crop: Pixels) -> int:
        """One if the first view left no doubt, and otherwise all, as in the pipeline."""
        return len(TURNS) if self.needs_tta(self._log_odds(1, _as_images(crop[None]))) else 1

    def score_cam(self, crops: Pixels, views: int, cost: Cost) -> Array:
        score, enlarge = partial(self._log_odds, views), partial(merge_views, views)
        maps = []
        for image in _as_images(crops):
            layers = self.layers(_as_views(views, image[None])).to_tuple()
            maps.append(score_cam(image, WHITE, layers, score, enlarge, cost))
        return np.stack(maps)

    def _log_odds(self, views: int, images: Array) -> Array:
        logits = self.graph(_as_views(views, images))[0][:, : len(CLASSES)]
        logits = np.mean(np.split(logits, views), 0)
        return np.asarray(logits[:, TARGET] - logsumexp(np.delete(logits, TARGET, 1), 1))


def _tapped_layers(model: openvino.Model) -> list[openvino.Output]:
    """The map that is pooled, and the last bottleneck that is FINE_GRID wide."""
    nodes = model.get_ordered_ops()
    pooling = [node for node in nodes if node.get_type_name() == "ReduceMax"][-1]
    fine = [
        (shape[1].get_length(), node.output(0))
        for node in reversed(nodes)
        if (shape := node.get_output_partial_shape(0)).rank == 4
        and shape[0].is_dynamic
        and shape[3] == FINE_GRID
    ]
    # A stage ends with fewer channels than the expansions inside its blocks.
    return [pooling.input_value(0), min(fine, key=lambda each: each[0])[1]]


def _as_images(crops: Pixels) -> Array:
    return crops.transpose(0, 3, 1, 2).astype(np.float32)


def _as_views(count: int, images: Array) -> Pixels:
    views = np.concatenate([turn(images) for turn in TURNS[:count]])
    return np.ascontiguousarray(views.transpose(0, 2, 3, 1).round(), np.uint8)
