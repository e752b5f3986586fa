"""Whether two readers agree: the one rule for second readers, cross-checks and practice."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from diagnosis.films import chance
from diagnosis.films.film import FilmCount
from diagnosis.films.finding import Finding

# Counts within a quarter of the reference agree, as in WHO's competence assessments.
COUNT_TOLERANCE = 0.25
UNDETERMINED = "undetermined"


class Opinion(NamedTuple):
    """What one reader made of a slide."""

    finding: Finding
    species: list[str]
    reader_id: int | None = None


class Agreement(NamedTuple):
    # These two are None unless both readers named a species, or gave a density.
    same_species: bool | None
    close_count: bool | None
    agrees: bool


def compare(reference: Opinion, other: Opinion) -> Agreement:
    same_species = species_agree(reference.species, other.species)
    one, two = reference.finding, other.finding
    close = counts_agree(one, two)
    # Gametocytes alone are treated differently. A rare one beside asexual parasites is luck.
    same_kind = one.outcome == two.outcome and one.is_gametocytes_only == two.is_gametocytes_only
    return Agreement(
        same_species,
        close if one.per_ul and two.per_ul else None,
        same_kind and close and same_species is not False and _gametocytes_agree(one, two),
    )


def species_agree(one: Collection[str], two: Collection[str]) -> bool | None:
    """None unless both readers named a species."""
    named = [set(species) - {UNDETERMINED} for species in (one, two)]
    return named[0] == named[1] if all(named) else None


def counts_agree(reference: Finding, other: Finding, *, same_cells: bool = False) -> bool:
    """Two densities disagree only if they differ by over 25%, and by more than chance.

    Chance plays no part where an answer is marked against the truth about the `same_cells`.
    """
    one, two = _comparable(reference, other)
    if not (one and two and one.per_ul and two.per_ul):
        return bool(reference.per_ul) == bool(other.per_ul)
    is_close = abs(two.per_ul - one.per_ul) <= COUNT_TOLERANCE * one.per_ul
    return is_close or not (same_cells or chance.differ(one, two))


def adds_to(finding: Finding, other: Finding) -> bool:
    """Whether the other finding is urgent, or has gametocytes, where this one does not."""
    return other.urgent > finding.urgent or other.has_gametocytes > finding.has_gametocytes


def seconded(first: Finding, second: Finding) -> Finding:
    """The finding of two readers who agree: the one's, with whatever only the other saw."""
    if not adds_to(first, second):
        return first
    counts = (replace(count, by_second_reader=True) for count in second.counts)
    urgent = first.urgent or second.urgent
    return replace(first, urgent=urgent, other_counts=(*first.other_counts, *counts))


def _comparable(reference: Finding, other: Finding) -> tuple[FilmCount | None, FilmCount | None]:
    """The counts behind the two densities, taken from one film if both readers counted it."""
    for name in (reference.density_from, other.density_from):
        pair = reference.films.get(name), other.films.get(name)
        if all(count and count.per_ul and not count.overruled for count in pair):
            return pair
    return reference.density_count, other.density_count


def _gametocytes_agree(one: Finding, two: Finding) -> bool:
    if one.has_gametocytes == two.has_gametocytes:
        return True
    seen = max(count.gametocytes for each in (one, two) for count in each.counts)
    return seen <= chance.MOST_MISSED
