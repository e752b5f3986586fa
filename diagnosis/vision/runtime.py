"""Runs a bundle's ONNX graphs on OpenVINO."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.bundle import Bundle
from diagnosis.vision.crops import CROP

# Importing OpenVINO reports to its maker unless this package is missing, so make it so.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

# Takes a batch of RGB rasters, channels last.
Graph = Callable[[Pixels], Array]

# Small enough for the classifier's maps to stay in the processor's cache.
BATCH_SHAPE = (4, CROP, CROP, 3)


@dataclass(frozen=True)
class Graphs:
    cells: Graph
    infected: Graph
    classifier: Graph


def load_graphs(bundle: Bundle, threads: int | None = None) -> Graphs:
    """Each compiles at first use, so that classifying a cell never waits for the detectors."""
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
    return Graphs(
        _Detector(core, bundle.folder / "cells.onnx"),
        _Detector(core, bundle.folder / "infected.onnx"),
        _Classifier(core, bundle.folder / "classifier.onnx"),
    )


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
        model.reshape(list(BATCH_SHAPE))
        compiled = self.core.compile_model(model, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"})
        # Twice the threads, so that none idles while its next batch is handed over.
        count = 2 * compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        requests = openvino.AsyncInferQueue(compiled, count)
        requests.set_callback(lambda request, out: np.copyto(out, request.get_output_tensor().data))
        return requests

    def __call__(self, crops: Pixels) -> Array:
        spare = np.zeros((-len(crops) % BATCH_SHAPE[0], *BATCH_SHAPE[1:]), np.uint8)
        batches = np.concatenate([crops, spare]).reshape(-1, *BATCH_SHAPE)
        logits = np.empty((len(batches), *self.requests[0].get_output_tensor().shape))
        for batch, out in zip(batches, logits, strict=True):
            self.requests.start_async(openvino.Tensor(batch, shared_memory=True), out)
        self.requests.wait_all()
        return logits.reshape(-1, logits.shape[-1])[: len(crops)]
