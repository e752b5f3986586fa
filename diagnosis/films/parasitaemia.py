"""The thin film's arithmetic under its earlier names, until its callers use `diagnosis.films`."""

from typing import Any

from diagnosis import films
from diagnosis.films import (
    COUNT_TOLERANCE,
    INCONCLUSIVE,
    NONE_SEEN,
    POSITIVE,
    Finding,
    counts_agree,
    findings_agree,
    interval,
)
from diagnosis.films import ThinTally as Counts

__all__ = [
    "COUNT_TOLERANCE",
    "INCONCLUSIVE",
    "NONE_SEEN",
    "POSITIVE",
    "Counts",
    "Finding",
    "assess",
    "counts_agree",
    "findings_agree",
    "interval",
]


def assess(counts: Counts, **conditions: Any) -> Finding:
    return films.assess(films.Conditions(**conditions), thin=counts)
