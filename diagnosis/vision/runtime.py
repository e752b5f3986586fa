"""Runs a bundle's ONNX graphs on OpenVINO."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import psutil

from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.bundle import Bundle
from diagnosis.vision.crops import CROP

# Importing OpenVINO reports to its maker unless this package is missing, so make it so.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

# Held to SSE4.1 on a processor that has more, OpenVINO finds no cells or crashes. On a processor
# that really lacks AVX it is right, so let it see the processor as it is.
for _limit in ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA"):
    if os.environ.get(_limit, "").upper() == "SSE41":
        del os.environ[_limit]

import openvino  # noqa: E402

# Takes a batch of RGB rasters, channels last.
Graph = Callable[[Pixels], Array]

# Small enough for the classifier's maps to stay in the processor's cache.
BATCH_SHAPE = (8, CROP, CROP, 3)


@dataclass(frozen=True)
class Graphs:
    cells: Graph
    infected: Graph
    # Gives each crop's logits, and the pooled features that they were worked out from.
    classifier: Callable[[Pixels], tuple[Array, Array]]


def load_graphs(bundle: Bundle, threads: int | None = None) -> Graphs:
    """Each compiles at first use, so that classifying a cell never waits for the detectors."""
    core = _core(threads)
    # The pipeline keeps one thread for other work while the parasite detector runs.
    others = max((threads or psutil.cpu_count(logical=False) or 1) - 1, 1)
    return Graphs(
        _Detector(core, bundle.folder / "cells.onnx"),
        _Detector(_core(others), bundle.folder / "infected.onnx"),
        _Classifier(core, bundle.folder / "classifier.onnx"),
    )


def load_small_graph(path: Path) -> Graph:
    """A graph too small to share among threads. Any number of them may call it at once."""
    model = _core(1).compile_model(path, "CPU")
    return lambda pixels: np.asarray(model.create_infer_request().infer(pixels)[0])


def run_once(graph: bytes, pixels: Pixels, tensors: set[str]) -> dict[str, Array]:
    """Give the values that the named tensors of an ONNX graph take for one batch."""
    core = _core(1)
    model = core.read_model(graph)
    model.reshape(list(pixels.shape))
    model.add_outputs(list(tensors))
    values = core.compile_model(model, "CPU")(pixels)
    return {name: values[name] for name in tensors}


def _core(threads: int | None) -> openvino.Core:
    core = openvino.Core()
    options = {
        # Left alone it would use 16 bits on some processors, and calls would differ by machine.
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads or 0,
        # Pinned threads wait for a core that the web server may be using.
        "ENABLE_CPU_PINNING": False,
        # Each new size of raster adds 4 MB of kernels. This keeps those of about 20 sizes.
        "CPU_RUNTIME_CACHE_CAPACITY": 200,
    }
    core.set_property("CPU", options)
    return core


@dataclass
class _Detector:
    """All threads share the one raster, of any size."""

    core: openvino.Core
    path: Path

    @cached_property
    def model(self) -> openvino.CompiledModel:
        return self.core.compile_model(self.path, "CPU")

    def __call__(self, pixels: Pixels) -> Array:
        return np.asarray(self.model(pixels)[0])


@dataclass
class _Classifier:
    """Its layers are too small to share, so each thread takes batches of its own."""

    core: openvino.Core
    path: Path

    @cached_property
    def requests(self) -> openvino.AsyncInferQueue:
        model = self.core.read_model(self.path)
        head = [op for op in model.get_ordered_ops() if op.get_type_name() == "MatMul"][-1]
        model.add_outputs(head.input_value(0))
        model.reshape(list(BATCH_SHAPE))
        compiled = self.core.compile_model(model, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"})
        # Twice the threads, so that none idles while its next batch is handed over.
        count = 2 * compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        requests = openvino.AsyncInferQueue(compiled, count)
        requests.set_callback(_copy_outputs)
        return requests

    def __call__(self, crops: Pixels) -> tuple[Array, Array]:
        spare = np.zeros((-len(crops) % BATCH_SHAPE[0], *BATCH_SHAPE[1:]), np.uint8)
        batches = np.concatenate([crops, spare]).reshape(-1, *BATCH_SHAPE)
        outputs = [
            np.empty((len(batches), *tensor.shape), np.float32)
            for tensor in self.requests[0].output_tensors
        ]
        for batch, *outs in zip(batches, *outputs, strict=True):
            self.requests.start_async(openvino.Tensor(batch, shared_memory=True), outs)
        self.requests.wait_all()
        logits, features = (each.reshape(-1, each.shape[-1])[: len(crops)] for each in outputs)
        return logits, features


def _copy_outputs(request: openvino.InferRequest, outs: list[Array]) -> None:
    for out, tensor in zip(outs, request.output_tensors, strict=True):
        np.copyto(out, tensor.data)
