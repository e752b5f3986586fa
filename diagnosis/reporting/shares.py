"""A part of a whole, with its interval. A share of nothing is undefined, never zero."""

from typing import TypedDict

from diagnosis.films import interval


class Share(TypedDict):
    """`part` of `whole`, with its exact 95% interval."""

    part: int
    whole: int
    percent: float | None
    low: float | None
    high: float | None


def share(part: int, whole: int) -> Share:
    if not whole:
        return Share(part=part, whole=whole, percent=None, low=None, high=None)
    low, high = interval(part, whole)
    return Share(part=part, whole=whole, percent=100 * part / whole, low=100 * low, high=100 * high)
