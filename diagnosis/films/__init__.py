"""Thin and thick films: labels, counting, and what a count means. Imports no Django.

`FILMS` is the one table of what differs between films. `assess` gives the whole slide's `Finding`.
"""

from diagnosis.films.agreement import (
    COUNT_TOLERANCE,
    Agreement,
    Opinion,
    adds_to,
    compare,
    counts_agree,
    seconded,
    species_agree,
)
from diagnosis.films.combining import assess, conclude, disputed
from diagnosis.films.film import (
    ENTERED,
    EYEPIECE,
    INCONCLUSIVE,
    INVALID,
    NONE_SEEN,
    NOT_REACTIVE,
    PHOTOS,
    POSITIVE,
    RAPID_OUTCOMES,
    REACTIVE,
    SHOW_MALARIA,
    Conditions,
    Film,
    FilmCount,
    Sample,
    Tally,
    interval,
)
from diagnosis.films.finding import FILMS, Films, Finding
from diagnosis.films.thick import THICK, ThickCount, ThickTally
from diagnosis.films.thin import THIN, ThinCount, ThinTally

__all__ = [
    "COUNT_TOLERANCE",
    "ENTERED",
    "EYEPIECE",
    "FILMS",
    "INCONCLUSIVE",
    "INVALID",
    "NONE_SEEN",
    "NOT_REACTIVE",
    "PHOTOS",
    "POSITIVE",
    "RAPID_OUTCOMES",
    "REACTIVE",
    "SHOW_MALARIA",
    "THICK",
    "THIN",
    "Agreement",
    "Conditions",
    "Film",
    "FilmCount",
    "Films",
    "Finding",
    "Opinion",
    "Sample",
    "Tally",
    "ThickCount",
    "ThickTally",
    "ThinCount",
    "ThinTally",
    "adds_to",
    "assess",
    "compare",
    "conclude",
    "counts_agree",
    "disputed",
    "interval",
    "seconded",
    "species_agree",
]
