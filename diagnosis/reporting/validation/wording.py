"""The figures as rows of words, for the Learning page and for `smearlab evaluate`."""

from typing import NamedTuple

from django.utils.formats import number_format
from django.utils.translation import gettext as _

from diagnosis.quality.competence import LEVELS
from diagnosis.reporting.shares import Share
from diagnosis.reporting.validation.figures import Band, Estimate, Figures
from labsite.formats import percent


class Row(NamedTuple):
    name: str
    value: str
    # The 95% interval.
    interval: str = ""
    note: str = ""
    # A part of the row above it.
    is_part: bool = False


def rows(figures: Figures) -> list[Row]:
    bands = [band for band in figures["by_density"] if band["sensitivity"]["whole"]]
    detection = _level(figures["detection_level"], LEVELS["detection"][0])
    counting = _level(figures["counting_level"], LEVELS["density"][0])
    return [
        Row(_("Positive slides found (sensitivity)"), *_share(figures["sensitivity"])),
        *(Row(_band(band), *_share(band["sensitivity"]), is_part=True) for band in bands),
        Row(_("Negative slides cleared (specificity)"), *_share(figures["specificity"])),
        Row(_("All slides called rightly"), *_share(figures["detection"]), detection),
        Row(_("Counts within 25%% of the reference") % {}, *_share(figures["counting"]), counting),
        Row(
            _("False alarms per µL, on negative slides"), *_estimate(figures["false_alarms_per_ul"])
        ),
        Row(
            _("Their standard deviation between patients"),
            *_estimate(figures["false_alarms_spread"]),
            is_part=True,
        ),
        Row(
            _("Estimated limit of detection, per µL"), *_estimate(figures["detection_limit_per_ul"])
        ),
    ]


def _share(share: Share) -> tuple[str, str]:
    if not share["whole"]:
        return _("No slide yet"), ""
    values = {**share, "percent": percent(share["percent"], 0)}
    interval = f"{percent(share['low'], 0)} – {percent(share['high'], 0)}"
    return _("%(part)d of %(whole)d (%(percent)s)") % values, interval


def _estimate(estimate: Estimate | None) -> tuple[str, str]:
    if estimate is None:
        return _("Too few negative slides"), ""
    low, high = _number(estimate["low"]), _number(estimate["high"])
    return _number(estimate["value"]), f"{low} – {high}" if low != high else ""


def _band(band: Band) -> str:
    start, end = band["start"], band["end"]
    if start is None:
        return _("With no count of asexual parasites")
    if end is None:
        return _("%(start)s per µL or more") % {"start": _number(start)}
    if not start:
        return _("Under %(end)s per µL") % {"end": _number(end)}
    return _("%(start)s to %(end)s per µL") % {"start": _number(start), "end": _number(end - 1)}


def _level(level: int | None, best: int) -> str:
    needs = _("WHO’s level 1 needs %(share)s.") % {"share": percent(best, 0)}
    return " ".join([_("Level %(level)d.") % {"level": level}, needs]) if level else needs


def _number(value: float) -> str:
    return number_format(round(value), force_grouping=True)
