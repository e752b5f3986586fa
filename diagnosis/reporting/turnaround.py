"""The time from a slide's registration to its first signed result."""

from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike


class Turnaround(TypedDict):
    median_minutes: float | None
    p90_minutes: float | None


def summarise(minutes: ArrayLike) -> Turnaround:
    """The median, and the 90th centile by nearest rank."""
    ranked = np.sort(minutes)
    if not (count := len(ranked)):
        return Turnaround(median_minutes=None, p90_minutes=None)
    p90 = ranked[(9 * count - 1) // 10]
    return Turnaround(median_minutes=float(np.median(ranked)), p90_minutes=float(p90))
