"""Whether two counts differ by more than chance, whichever film and method each is from."""

from math import hypot

from diagnosis.films.film import Conditions, FilmCount
from diagnosis.films.thick import LONG_COUNT, THICK, ThickTally

# Of two equally good searches, one finds more than this many and the other none in under 5%.
MOST_MISSED = 5


def differ(one: FilmCount, two: FilmCount) -> bool:
    """Whether the 95% interval of the densities' difference leaves out zero (Newcombe's method)."""
    lower, higher = sorted((one, two), key=density)
    margin = hypot(density(higher) - limits(higher)[0], limits(lower)[1] - density(lower))
    return density(higher) - density(lower) > margin


def density(count: FilmCount) -> int:
    return count.per_ul or 0


def precision(count: FilmCount) -> float:
    """The 95% interval's lower end as a share of its upper: near 1 for a large count."""
    return (count.per_ul_low or 0) / (count.per_ul_high or 1)


def limits(count: FilmCount) -> tuple[int, int]:
    """The 95% interval. A density that was only stated is taken to rest on a full count."""
    if count.per_ul_high is None:
        asexual = round(density(count) * LONG_COUNT / THICK.assumed_per_ul)
        count = THICK.assess(ThickTally(1, LONG_COUNT, asexual), Conditions()) or count
    return count.per_ul_low or 0, count.per_ul_high or 0
