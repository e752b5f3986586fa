"""From all that was counted on a slide to its finding.

Each film may be counted at the eyepiece and in photos. Counts are never added or mixed: one gives
the density, the others are kept beside it, and a person chooses where two are far apart.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from fractions import Fraction

from diagnosis.films import chance
from diagnosis.films.film import (
    INCONCLUSIVE,
    METHODS,
    NONE_SEEN,
    POSITIVE,
    Conditions,
    FilmCount,
    Tally,
)
from diagnosis.films.finding import FILMS, Films, Finding
from diagnosis.films.thick import MAX_COUNTABLE_PER_UL, THICK
from diagnosis.films.thin import THIN, ThinCount

URGENT_KNOWLESI_PER_UL = 100_000
# Counts that differ by more than this factor, and by more than chance, cannot both stand.
LARGEST_RATIO = 2
# A film that is inconclusive for one of these says nothing, and leaves the outcome to the other.
UNINFORMATIVE = ("too_few_cells", "unreadable", "photos_only")
# These doubts are about cells that a person saw, so no other count of the film settles them.
OF_CELLS = ("parasites_set_aside", "unsure_cells")


def assess(
    conditions: Conditions,
    tallies: Iterable[Tally] = (),
    species: Collection[str] = (),
    chosen: str = "",
) -> Finding:
    """Work out a slide's finding. `chosen` is the id of one of its `disputed` counts."""
    counts = (FILMS[tally.film].assess(tally, conditions) for tally in tallies)
    return conclude([count for count in counts if count], conditions, species, chosen)


def conclude(
    counts: list[FilmCount], conditions: Conditions, species: Collection[str] = (), chosen: str = ""
) -> Finding:
    """Combine counts into one outcome, density and urgency."""
    ranked = sorted(counts, key=lambda count: _worth(count, conditions), reverse=True)
    choices = disputed(ranked)
    choice = next((count for count in choices if count.id == chosen), None)
    # Until a person chooses, every count stands and the highest is shown.
    source = choice or max(choices, key=chance.density, default=None)
    source = source or _density_count(ranked, conditions)
    ranked.sort(key=lambda count: count is not source)
    if source:
        ranked = [
            replace(count, overruled=bool(choice or not count.per_ul) and _clash(count, source))
            for count in ranked
        ]
    of_film = {name: [count for count in ranked if count.film == name] for name in FILMS}
    films = Films.of(_of_film(own) for own in of_film.values() if own)
    others = [count for own in of_film.values() for count in own[1:]]
    outcome, doubt = _outcome(films)
    return Finding(
        outcome=outcome,
        urgent=any(not each.overruled and _is_urgent(each, conditions, species) for each in ranked),
        per_ul=source.per_ul if source else None,
        density_from=source.film if source else "",
        inconclusive_because=doubt,
        films=films,
        other_counts=tuple(c for c in others if c.outcome != INCONCLUSIVE or c.overruled),
    )


def disputed(counts: Collection[FilmCount]) -> list[FilmCount]:
    """The densities between which the signer must choose. A count of none is never one of them."""
    densities = [count for count in counts if count.per_ul and not count.overruled]
    return [one for one in densities if any(_clash(one, two) for two in densities)]


def _clash(one: FilmCount, two: FilmCount) -> bool:
    if one.per_ul is None or two.per_ul is None:
        return False
    low, high = sorted((one.per_ul, two.per_ul))
    return high > LARGEST_RATIO * low and chance.differ(one, two)


def _worth(count: FilmCount, conditions: Conditions) -> tuple[float, ...]:
    """Rank a count by how much it tells. Of two that stopped early, the more precise tells more."""
    is_enough = count.outcome != INCONCLUSIVE and FILMS[count.film].is_enough(count, conditions)
    return (
        bool(count.per_ul),
        count.asexual > 0,
        count.gametocytes > 0 and not count.per_ul,
        count.outcome == POSITIVE,
        count.outcome != INCONCLUSIVE,
        is_enough,
        0 if is_enough else chance.precision(count),
        -METHODS.index(count.method),
    )


def _of_film(ranked: list[FilmCount]) -> FilmCount:
    """A film's best count, with the gametocytes and the doubts that only its others have."""
    best = replace(ranked[0], unsure=sum(count.unsure for count in ranked))
    if seen := [count for count in ranked if count.gametocytes]:
        return best.with_gametocytes_of(max(seen, key=lambda count: count.reference_cells))
    doubts = [why for why in OF_CELLS for count in ranked if count.inconclusive_because == why]
    if doubts and best.outcome != POSITIVE:
        return replace(best, outcome=INCONCLUSIVE, inconclusive_because=doubts[0])
    return best


def _outcome(films: Films) -> tuple[str, str]:
    """The slide's outcome, and the reason if it is inconclusive."""
    outcomes = [count.outcome for _film, count in films]
    if POSITIVE in outcomes:
        return POSITIVE, ""
    doubts = [count.inconclusive_because for _film, count in films if count.inconclusive_because]
    if serious := [doubt for doubt in doubts if doubt not in UNINFORMATIVE]:
        return INCONCLUSIVE, max(serious, key=lambda doubt: doubt in OF_CELLS)
    if NONE_SEEN in outcomes:
        return NONE_SEEN, ""
    return INCONCLUSIVE, doubts[0] if doubts else "too_few_cells"


def _density_count(ranked: list[FilmCount], conditions: Conditions) -> FilmCount | None:
    """The count that gives the density, where none is disputed."""
    best = Films.of(reversed(ranked))
    thick, thin = best.thick, best.thin
    if thick and thick.per_ul:
        if not (thin and thin.per_ul and thin.red_cells >= conditions.minimum_cells):
            return thick
        if thick.per_ul > MAX_COUNTABLE_PER_UL:
            return thin
        is_enough = THICK.is_enough(thick, conditions)
        return thick if is_enough else max(thick, thin, key=chance.precision)
    if thin and thin.per_ul:
        return thin
    # Parasites that were seen but not counted must not take the other film's zero.
    if any(count.outcome == POSITIVE and count.per_ul is None for _film, count in best):
        return None
    zeros = [count for _film, count in best if count.per_ul == 0]
    return min(zeros, key=lambda count: count.outcome == INCONCLUSIVE, default=None)


def _is_urgent(count: FilmCount, conditions: Conditions, species: Collection[str]) -> bool:
    if not count.per_ul:
        return False
    if "knowlesi" in species and count.per_ul > URGENT_KNOWLESI_PER_UL:
        return True
    # Exact fractions, so that a count right on the limit is urgent.
    limit = Fraction(str(conditions.urgent_percent)) / 100
    if isinstance(count, ThinCount) and count.asexual >= limit * count.red_cells:
        return True
    # An anaemic patient reaches the limit's share of red cells at a lower density.
    return count.per_ul >= limit * min(THIN.cells_per_ul(conditions), THIN.assumed_per_ul)
