"""A report as one long table, with a figure on each row."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime
from typing import Any

from django.utils.translation import gettext_lazy as _

from diagnosis.reporting.site_report.figures import SiteReport
from diagnosis.reporting.spreadsheet import Cell
from labsite.formats import NO_FIGURE

HEADER = (
    "site",
    "section",
    "from",
    "to",
    "group",
    "figure",
    "value",
    "part",
    "whole",
    "low",
    "high",
    "reason",
)
# Why a figure has no value, by a part of its name.
REASONS = {
    "turnaround": _("No slide was timed"),
    "backlog": _("This day has not come yet"),
    "oldest": _("No slide is waiting"),
    "kappa": _("No slide, or all had one outcome"),
    "percent": _("Nothing to divide by"),
}


def rows(report: SiteReport) -> Iterator[list[Cell]]:
    site = f"{report['site']} (DEMO)" if report["is_demo"] else report["site"]
    for section, start, end, group, figures in _sections(report):
        for figure, *values in _figures(figures):
            yield [site, section, start, end, group, figure, *values]


def _sections(
    report: SiteReport,
) -> Iterator[tuple[str, date | None, date | None, str, Mapping[str, Any]]]:
    period = report["start"], report["end"]
    yield "totals", *period, "", report["totals"]
    yield "species", *period, "", report["species"]
    yield "images", *period, "", {"rejected": report["images"]["rejected"]}
    yield "rejection_reasons", *period, "", report["images"]["reasons"]
    stain_log = report["stain_log"]
    yield "stain_log", *period, "", {name: stain_log[name] for name in ("days_logged", "problems")}
    for day in stain_log["days_missing"]:
        yield "stain_log", day, day, "", {"missing": 1}
    readers = report["readers"]
    yield "readers", *period, "all", readers["all"]
    yield "readers", *period, "second", readers["second"]
    yield "readers", *period, "cross_check", readers["cross_check"]
    for pair in readers["pairs"]:
        yield "reader_pairs", *period, " / ".join(pair["readers"]), pair
    yield "waiting_now", None, None, "", report["waiting"]
    for step in report["steps"]:
        yield report["step"], step["start"], step["end"], "", step


def _figures(figures: Mapping[str, Any], prefix: str = "") -> Iterator[list[Any]]:
    for name, value in figures.items():
        if isinstance(value, dict) and "percent" in value:
            rest = [value[key] for key in ("part", "whole", "low", "high")]
            yield _row(f"{name}_percent", value["percent"], rest)
        elif isinstance(value, dict):
            yield from _figures(value, f"{name}_")
        elif name not in ("start", "end", "readers"):
            yield _row(prefix + name, value, [None] * 4)


def _row(figure: str, value: float | datetime | None, basis: list[Any]) -> list[Any]:
    if value is not None:
        return [figure, value, *basis, None]
    # An empty cell would be added up and charted as zero.
    return [figure, NO_FIGURE, *basis, next((REASONS[n] for n in REASONS if n in figure), None)]
