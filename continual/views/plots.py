"""Lays out the two plots of a site's progress, which a template draws as SVG."""

import math
from collections.abc import Callable
from typing import Any

from django.utils.formats import number_format
from django.utils.translation import gettext as _

from continual.progress import Point
from labsite.formats import share

# Within a view box of 360 by 170.
LEFT, RIGHT, TOP, BOTTOM = 48, 350, 12, 142


def of(points: list[Point]) -> list[dict[str, Any]]:
    if len(points) < 2:
        return []
    shares = [point.figures.share for point in points]
    alarms = [point.figures.alarms_a_slide for point in points]
    most = 2 * math.ceil(max(*alarms, 1) / 2)
    return [
        _plot(_("Confirmed parasites that the model suggested"), points, shares, 1, _percent),
        _plot(_("False alarms on each slide"), points, [*alarms], most, _number),
    ]


def _plot(
    title: str,
    points: list[Point],
    values: list[float | None],
    top: float,
    write: Callable[[float], str],
) -> dict[str, Any]:
    step = (RIGHT - LEFT) / len(points)

    def height(value: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * value / top)

    marks = [
        {
            "x": round(LEFT + step * (place + 0.5)),
            "y": height(value),
            "text": write(value),
            "point": point,
        }
        for place, (point, value) in enumerate(zip(points, values, strict=True))
        if value is not None
    ]
    before = sum(not point.has_learnt for point in points)
    return {
        "title": title,
        "marks": marks,
        "line": " ".join(f"{mark['x']},{mark['y']}" for mark in marks),
        "ticks": [(height(value), write(value)) for value in (0, top / 2, top)],
        "change": round(LEFT + step * before) if 0 < before < len(points) else None,
        "first": points[0].first,
        "last": points[-1].last,
    }


def _percent(value: float) -> str:
    return share(value, 0)


def _number(value: float) -> str:
    return number_format(round(value, 1), 0 if float(value).is_integer() else 1)
