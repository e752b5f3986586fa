"""Writes a trained model twice: as weights to train on, and as the graph that is served."""

import copy
import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import conv2d

from diagnosis.training.models.networks import Detector
from diagnosis.training.models.quantisation import quantise
from diagnosis.training.sampling.tiles import ALL_CELLS, TileSampler
from diagnosis.training.synthesis.compose import drawn_scene
from diagnosis.vision.arrays import Pixels
from diagnosis.vision.crops import CROP


class _ServedDetector(nn.Module):
    """Gives what `Detector` does, for a picture of any size.

    Ultralytics' own head reads its anchors' grid from the shape of a feature map. In INT8,
    OpenVINO 2026 then gets that map wrong, so the grid is worked out from the picture.
    """

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.yolo = copy.deepcopy(detector).eval().yolo.fuse(verbose=False)
        self.head = self.yolo.model[-1]
        self.head.forward = lambda maps: maps

    def forward(self, pixels: Tensor) -> Tensor:
        head, found = self.head, []
        levels = self.yolo(pixels.permute(0, 3, 1, 2).float() / 255)
        strides = head.stride.int().tolist()
        for maps, stride, box, score in zip(levels, strides, head.cv2, head.cv3, strict=True):
            y, x = (torch.arange(side // stride) + 0.5 for side in pixels.shape[1:3])
            anchors = torch.stack(torch.meshgrid(x, y, indexing="xy")).reshape(2, -1)
            before, after = _expected_bins(box(maps), head.reg_max).reshape(4, -1).split(2)
            middles, sides = anchors + (after - before) / 2, before + after
            scores = score(maps).reshape(1, -1).sigmoid()
            found.append(torch.cat([middles * stride, sides * stride, scores]))
        return torch.cat(found, 1)[None]


def _expected_bins(logits: Tensor, count: int) -> Tensor:
    """The mean of each group of `count` channels' softmax. As convolutions, it moves no data."""
    powers, bins = logits.clamp(-60, 60).exp(), np.arange(count)
    sums = np.vstack([np.kron(np.eye(4), bins), np.kron(np.eye(4), np.ones(count))])
    weighted, total = conv2d(powers, torch.tensor(sums[..., None, None]).float()).split(4, 1)
    return weighted / total


def export_model(model: nn.Module, folder: Path, name: str) -> None:
    """Weights are stored in 16 bits, for size. A detector is served in INT8, for speed."""
    weights = {
        key: (value.half() if value.ndim > 1 else value).contiguous()
        for key, value in model.state_dict().items()
    }
    save_file(weights, folder / f"{name}.safetensors")
    path = folder / f"{name}.onnx"
    if isinstance(model, Detector):
        onnx.save(_halved(quantise(trace_detector(model), _calibration_picture())), path)
    else:
        export_graph(model, (1, CROP, CROP, 3), {0: "cells"}, path)


def export_graph(
    served: nn.Module, shape: tuple[int, ...], free_axes: dict[int, str], path: Path
) -> None:
    onnx.save(_halved(_trace(served, shape, free_axes)), path)


def trace_detector(detector: Detector) -> onnx.ModelProto:
    """The detector's graph in floats, before quantisation."""
    return _trace(_ServedDetector(detector), (1, 64, 64, 3), {1: "height", 2: "width"})


def _calibration_picture() -> Pixels:
    """Drawn cells of every size and stain. Real photos give activations in the same range."""
    rng = np.random.default_rng(0)
    tiles = TileSampler([drawn_scene(rng)], ALL_CELLS, 32)(rng, 48)
    return np.vstack([tile.pixels for tile in tiles])


def _trace(served: nn.Module, shape: tuple[int, ...], free_axes: dict[int, str]) -> onnx.ModelProto:
    file: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes a second where the newer one takes a minute.
        torch.onnx.export(
            served.eval(),
            (torch.zeros(shape, dtype=torch.uint8),),
            file,
            input_names=["pixels"],
            output_names=["output"],
            dynamic_axes={"pixels": free_axes},
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def _halved(model: onnx.ModelProto) -> onnx.ModelProto:
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 1:
            name, values = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, f"{name}.half"))
            widen = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    return model
