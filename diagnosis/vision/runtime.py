"""Runs a bundle's ONNX graphs on OpenVINO."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.bundle import MODEL_NAMES, Bundle

# Importing OpenVINO reports to its maker unless this package is missing, so make it so.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

# Takes a batch of RGB rasters, channels last.
Graph = Callable[[Pixels], Array]


@dataclass(frozen=True)
class Graphs:
    cells: Graph
    infected: Graph
    classifier: Graph


def load_graphs(bundle: Bundle, threads: int | None = None) -> Graphs:
    core = openvino.Core()
    return Graphs(
        *(_Compiled(core, bundle.folder / f"{name}.onnx", threads) for name in MODEL_NAMES)
    )


class _Compiled:
    """Compiles at first use, so that classifying single cells never waits for the detectors."""

    def __init__(self, core: openvino.Core, path: Path, threads: int | None) -> None:
        self.core, self.path, self.threads = core, path, threads

    @cached_property
    def model(self) -> openvino.CompiledModel:
        options = {
            # Left alone it would use 16 bits on some processors, and calls would differ by machine.
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": self.threads or 0,
            # Pinned threads wait for a core that the web server may be using.
            "ENABLE_CPU_PINNING": False,
        }
        return self.core.compile_model(self.path, "CPU", options)

    def __call__(self, pixels: Pixels) -> Array:
        return np.asarray(self.model(pixels)[0])
