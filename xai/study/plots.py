"""The report's plots, each an SVG in a data URL. They hold figures only, never a cell."""

import base64
import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator

from xai.attribution.methods import METHODS
from xai.corruptions import BLUR, GAUSSIAN_NOISE, LEVELS, SALT_AND_PEPPER
from xai.study.metrics import Figures

CORRUPTIONS = {
    GAUSSIAN_NOISE: "Gaussian noise, σ",
    SALT_AND_PEPPER: "Salt and pepper, share of pixels",
    BLUR: "Blur, kernel in pixels",
}
STYLE: dict[Any, Any] = {
    # Okabe and Ito's colours, with markers that tell the lines apart in grey.
    "axes.prop_cycle": cycler(
        color=["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#221b2e", "#d55e00", "#56b4e9"],
        marker=list("os^DvPX"),
    ),
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": "#e1dde8",
    "lines.markersize": 4,
    "svg.hashsalt": "study",
    # A model's name is the user's text.
    "text.parse_math": False,
}


def draw_plots(results: Figures) -> dict[str, str]:
    with matplotlib.rc_context(STYLE):
        figures = {"accuracy": _accuracy(results), "calibration": _calibration(results["folds"])}
        if results["robustness"]:
            figures["robustness"] = _robustness(results["robustness"]["models"])
        if results["explanations"]:
            explained = {name: each["methods"] for name, each in results["explanations"].items()}
            figures["stability"] = _stability(explained)
            figures["faithfulness"] = _faithfulness(explained)
        return {name: _data_url(figure) for name, figure in figures.items()}


def _accuracy(results: Figures) -> Figure:
    figure, ((by_size, by_work),) = _grid(1, 2)
    for name, (cost, *_) in results["cost"]["models"].items():
        accuracy = results["folds"]["same_cells"][name]["accuracy"]
        reach = np.abs(np.subtract(accuracy["interval"], accuracy["mean"]))[:, None]
        for axes, x in ((by_size, cost["parameters"]), (by_work, cost["flops"])):
            axes.errorbar(x / 1e6, accuracy["mean"], reach, capsize=3, linestyle="", label=name)
    by_size.set(xlabel="Parameters, millions", ylabel="Accuracy")
    by_work.set(xlabel="FLOPs for one cell, millions")
    for axes in (by_size, by_work):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
    return figure


def _calibration(folds: Figures) -> Figure:
    figure, ((axes,),) = _grid(1, 1)
    for name, model in folds["own_cells"].items():
        bands = model["reliability"]
        axes.plot(*([band[key] for band in bands] for key in ("predicted", "observed")), label=name)
    axes.axline((0, 0), (1, 1), color="grey", linestyle=":")
    axes.set(xlabel="Predicted probability of infection", ylabel="Share that is infected")
    return figure


def _robustness(models: Figures) -> Figure:
    figure, grid = _grid(2, len(LEVELS))
    for row, measure in zip(grid, ("accuracy", "confidence"), strict=True):
        _by_level(row, {name: model[measure] for name, model in models.items()})
        row[0].set_ylabel(measure.capitalize())
    return figure


def _stability(models: Figures) -> Figure:
    figure, grid = _grid(len(models), len(LEVELS))
    for row, (name, model) in zip(grid, models.items(), strict=True):
        lines = {
            label: {"clean": 1, **model[method]["stability_by_level"]}
            for method, label in METHODS.items()
        }
        _by_level(row, lines)
        row[0].set_ylabel(f"{name}\nSpearman’s ρ")
    return figure


def _faithfulness(models: Figures) -> Figure:
    figure, grid = _grid(2, len(models))
    for row, curve, verb in zip(
        grid, ("insertion", "deletion"), ("inserted", "deleted"), strict=True
    ):
        for axes, (name, model) in zip(row, models.items(), strict=True):
            shares = np.linspace(0, 100, len(model["random"][curve]))
            for method, label in METHODS.items():
                axes.plot(shares, model[method][curve], markevery=0.15, label=label)
            axes.plot(shares, model["random"][curve], "--", color="grey", marker="", label="Random")
            axes.set(title=name, xlabel=f"Patches {verb}, %")
        row[0].set_ylabel("Probability of infection")
    return figure


def _by_level(row: list[Axes], lines: Figures) -> None:
    for axes, (kind, levels) in zip(row, LEVELS.items(), strict=True):
        ticks = ["none", *(f"{level:g}" for level in levels)]
        for label, line in lines.items():
            axes.plot(ticks, [line["clean"], *line[kind]], label=label)
        axes.set_xlabel(CORRUPTIONS[kind])


def _grid(rows: int, columns: int) -> tuple[Figure, list[list[Axes]]]:
    figure = Figure((10, max(2.6 * rows + 0.4, 3.6)), layout="constrained")
    return figure, figure.subplots(rows, columns, sharey=True, squeeze=False).tolist()


def _data_url(figure: Figure) -> str:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=5, frameon=False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
