"""Thin and thick films: labels, counting, and what a count means. Imports no Django.

`FILMS` is the one table of what differs between films. `assess` gives the whole slide's `Finding`.
"""

from diagnosis.films.agreement import COUNT_TOLERANCE, counts_agree, findings_agree
from diagnosis.films.film import (
    INCONCLUSIVE,
    NONE_SEEN,
    POSITIVE,
    Conditions,
    Film,
    FilmCount,
    interval,
)
from diagnosis.films.finding import FILMS, Films, Finding, assess, conclude
from diagnosis.films.thick import THICK, ThickCount, ThickTally
from diagnosis.films.thin import THIN, ThinCount, ThinTally

__all__ = [
    "COUNT_TOLERANCE",
    "FILMS",
    "INCONCLUSIVE",
    "NONE_SEEN",
    "POSITIVE",
    "THICK",
    "THIN",
    "Conditions",
    "Film",
    "FilmCount",
    "Films",
    "Finding",
    "ThickCount",
    "ThickTally",
    "ThinCount",
    "ThinTally",
    "assess",
    "conclude",
    "counts_agree",
    "findings_agree",
    "interval",
]
