"""Measures a network's parameters, FLOPs, latency and memory for one cell on the CPU."""

import multiprocessing
import platform
import re
import statistics
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from xai.corruptions import PAPER_CELL_WIDTH
from xai.study.metrics import Figures
from xai.study.networks import starting_network
from xai.study.recipe import Model
from xai.study.work import Work

WARM_UP_RUNS = 3


def costs(model: Model, runs: int, work: Work) -> list[Figures]:
    """At the model's own size, and then at the paper's if that is another."""
    rows = []
    for side in sorted({model.side, PAPER_CELL_WIDTH}):
        # The weights' values change none of the figures.
        sized = Model(backbone=model.backbone, pretrained=False, side=side)
        folder = work.part("cost", model.backbone, side, runs, machine())
        rows.append(folder.json("cost", partial(measure_apart, sized, runs)))
    return rows


def machine() -> Figures:
    named = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": named[1] if named else platform.machine(),
        "threads": torch.get_num_threads(),
        "torch": str(torch.__version__),
    }


def measure_apart(model: Model, runs: int) -> Figures:
    """In a new process, whose peak memory owes nothing to the study or to another model."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, model, runs, torch.get_num_threads()).result()


@torch.no_grad()
def measure(model: Model, runs: int, threads: int) -> Figures:
    torch.set_num_threads(threads)
    libraries = _peak_megabytes()
    network = starting_network(model, 0).requires_grad_(False)
    call = partial(network, 255 * torch.rand(1, 3, model.side, model.side))
    seconds = timeit.repeat(call, number=1, repeat=WARM_UP_RUNS + runs)[WARM_UP_RUNS:]
    peak = _peak_megabytes()
    # The counter cannot see into the CPU's fused attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        call()
    return {
        "side": model.side,
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        # As in the paper, a multiplication and its addition are one operation.
        "flops": counter.get_total_flops() // 2,
        "latency_ms": 1000 * statistics.mean(seconds),
        "latency_sd_ms": 1000 * statistics.stdev(seconds),
        "peak_memory_mb": peak,
        "libraries_mb": libraries,
    }


def _peak_megabytes() -> float:
    # Not getrusage, whose peak a new process inherits from its parent.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024
