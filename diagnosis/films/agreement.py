"""Whether a second count of a slide agrees with the reference count."""

from diagnosis.films.film import FilmCount
from diagnosis.films.finding import Finding

# Counts within a quarter of the reference agree, as in WHO's competence assessments.
COUNT_TOLERANCE = 0.25
# Under this many parasites, chance alone often moves a count by more than the tolerance.
SPARSE = 10


def counts_agree(reference: Finding, other: Finding) -> bool:
    """Whether the other density is within 25% of the reference's."""
    expected, found = (count.per_ul or 0 if count else 0 for count in _comparable(reference, other))
    return abs(found - expected) <= COUNT_TOLERANCE * expected


def findings_agree(reference: Finding, other: Finding) -> bool:
    """Whether a clinician would act alike on both.

    Counts of a few parasites also agree if each lies in the other's interval.
    """
    one, two = _comparable(reference, other)
    return (
        reference.outcome == other.outcome
        and reference.urgent == other.urgent
        and reference.has_gametocytes == other.has_gametocytes
        and (counts_agree(reference, other) or (_covers(one, two) and _covers(two, one)))
    )


def _comparable(reference: Finding, other: Finding) -> tuple[FilmCount | None, FilmCount | None]:
    """The counts behind the two densities, taken from one film if both readers counted it."""
    for name in (reference.density_from, other.density_from):
        one, two = reference.films.get(name), other.films.get(name)
        if one and two and one.per_ul and two.per_ul:
            return one, two
    return reference.density_count, other.density_count


def _covers(sparse: FilmCount | None, other: FilmCount | None) -> bool:
    if sparse is None or other is None or not other.per_ul or sparse.asexual >= SPARSE:
        return False
    return (sparse.per_ul_low or 0) <= other.per_ul <= (sparse.per_ul_high or 0)
