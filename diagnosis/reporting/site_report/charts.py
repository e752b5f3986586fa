"""What the report's charts show. Each series names a colour of the page's palette."""

from typing import Any

from django.utils import formats
from django.utils.translation import gettext as _

from diagnosis.reporting.site_report.figures import SiteReport, Step

STEP_FORMATS = {"day": "j M", "week": "j M", "month": "M Y", "year": "Y"}
# Slower than this, turnaround is charted in hours.
MOST_MINUTES = 180


def label(report: SiteReport, step: Step) -> str:
    return formats.date_format(step["start"], STEP_FORMATS[report["step"]])


def describe(report: SiteReport) -> dict[str, Any]:
    steps = report["steps"]
    minutes = [(s["turnaround"]["median_minutes"], s["turnaround"]["p90_minutes"]) for s in steps]
    in_hours = any(slow and slow > MOST_MINUTES for _median, slow in minutes)
    unit, per_unit = ("hour", 60) if in_hours else ("minute", 1)
    medians, slowest = (
        [None if value is None else value / per_unit for value in column]
        for column in zip(*minutes, strict=True)
    )
    return {
        "labels": [label(report, step) for step in steps],
        "slides": [
            _series(_("Positive"), "danger", [step["positive"] for step in steps]),
            _series(_("Inconclusive"), "warning", [step["inconclusive"] for step in steps]),
            _series(_("No parasites seen"), "success", [step["none_seen"] for step in steps]),
        ],
        "positivity": [
            _series(_("Positivity"), "danger", [step["positivity"]["percent"] for step in steps])
        ],
        "turnaround": [
            _series(_("Median"), "brand", medians),
            _series(_("90th centile"), "line-strong", slowest),
        ],
        "turnaroundUnit": unit,
        "backlog": [
            _series(_("Backlog"), "brand", [step["backlog"] for step in steps]),
            _series(_("Slides received"), "line-strong", [_received(step) for step in steps]),
        ],
    }


def _received(step: Step) -> int | None:
    return None if step["backlog"] is None else step["received"]


def _series(name: str, colour: str, values: list[Any]) -> dict[str, Any]:
    return {"label": name, "colour": colour, "data": values}
