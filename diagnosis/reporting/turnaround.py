"""The time from a slide's registration to its first signed result."""

from statistics import median
from typing import TypedDict


class Turnaround(TypedDict):
    median_minutes: float | None
    p90_minutes: float | None


def summarise(minutes: list[float]) -> Turnaround:
    """The median, and the 90th centile by nearest rank."""
    if not minutes:
        return Turnaround(median_minutes=None, p90_minutes=None)
    ranked = sorted(minutes)
    return Turnaround(
        median_minutes=median(ranked), p90_minutes=ranked[(9 * len(ranked) - 1) // 10]
    )
