"""Writes a study's figures as JSON, and as one HTML page that needs no other file."""

import json
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from xai.attribution.methods import METHODS
from xai.study.metrics import METRICS, Figures
from xai.study.plots import CORRUPTIONS, draw_plots
from xai.study.work import write_whole

REPORT, FIGURES = "report.html", "study.json"


def write_report(results: Figures, folder: Path) -> None:
    # Six digits are more than any figure deserves.
    rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.6g}"))
    write_whole(folder / FIGURES, json.dumps(rounded, indent=1, allow_nan=False) + "\n")
    write_whole(folder / REPORT, render(rounded))


def render(results: Figures) -> str:
    environment = Environment(
        loader=PackageLoader("xai.study"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "share": lambda value: "–" if value is None else f"{value:.3f}",
        "points": lambda value: f"{100 * value:+.2f}".replace("-", "−"),
        "count": "{:,}".format,
        "p": "{:.2g}".format,
    }
    return environment.get_template("report.html.jinja").render(
        results,
        plots=draw_plots(results),
        metrics=METRICS,
        methods=METHODS,
        corruptions=CORRUPTIONS,
    )
