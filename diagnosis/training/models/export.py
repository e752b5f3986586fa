"""Writes a trained model twice: as weights to train on, and as the graph that is served."""

import copy
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from safetensors.torch import save_file
from torch import Tensor, nn

from diagnosis.training.models.networks import Detector
from diagnosis.vision.crops import CROP


class _ServedDetector(nn.Module):
    """Works out its anchors from the picture, so that the graph takes any size."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = copy.deepcopy(detector).eval()
        head = self.detector.yolo.fuse(verbose=False).model[-1]
        head.export, head.dynamic, head.format = True, True, "onnx"

    def forward(self, pixels: Tensor) -> Tensor:
        found: Tensor = self.detector.yolo(pixels.permute(0, 3, 1, 2).float() / 255)
        return found


def export_model(model: nn.Module, folder: Path, name: str) -> None:
    """Both copies store 16-bit weights, for size. They are computed with in 32 bits."""
    weights = {
        key: (value.half() if value.ndim > 1 else value).contiguous()
        for key, value in model.state_dict().items()
    }
    save_file(weights, folder / f"{name}.safetensors")
    path = folder / f"{name}.onnx"
    if isinstance(model, Detector):
        export_graph(_ServedDetector(model), (1, 64, 64, 3), {1: "height", 2: "width"}, path)
    else:
        export_graph(model, (1, CROP, CROP, 3), {0: "cells"}, path)


def export_graph(
    served: nn.Module, shape: tuple[int, ...], free_axes: dict[int, str], path: Path
) -> None:
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes a second where the newer one takes a minute.
        torch.onnx.export(
            served.eval(),
            (torch.zeros(shape, dtype=torch.uint8),),
            path,
            input_names=["pixels"],
            output_names=["output"],
            dynamic_axes={"pixels": free_axes},
            opset_version=17,
            dynamo=False,
        )
    onnx.save(_halved(onnx.load(path)), path)


def _halved(model: onnx.ModelProto) -> onnx.ModelProto:
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 1:
            name, values = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, f"{name}.half"))
            widen = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    return model
