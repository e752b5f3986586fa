"""Recording how two readers compared, so that the site's report can add it up."""

from typing import Any

from diagnosis import rounds
from diagnosis.films.parasitaemia import counts_agree
from diagnosis.models import Reading, Species
from diagnosis.quality.models import Comparison
from diagnosis.results.signing import agree, finding_of


def named_species(names: list[str]) -> set[str]:
    return set(names) - {Species.UNDETERMINED}


def record(kind: Comparison.Kind, first: Reading, other: Reading) -> None:
    """Only a slide's first comparison of a kind is kept: later readers may know the outcome."""
    one, two = finding_of(first), finding_of(other)
    species = named_species(first.species), named_species(other.species)
    values: dict[str, Any] = {
        "first_reader_id": first.finished_by_id,
        "other_reader_id": other.finished_by_id,
        "first_outcome": one.outcome,
        "other_outcome": two.outcome,
        "same_species": species[0] == species[1] if all(species) else None,
        "close_count": counts_agree(one, two) if one.asexual and two.asexual else None,
        "agrees": agree(first, other),
    }
    Comparison.objects.get_or_create(
        values, site_id=first.site_id, slide_id=first.slide_id, kind=kind
    )


def record_second_reading(reading: Reading, **kwargs: Any) -> None:
    # The second reader of an amendment could have seen the result that it amends.
    if reading.kind == Reading.Kind.SECOND and reading.slide.result_id is None:
        record(Comparison.Kind.SECOND, rounds.first_reading(reading.slide), reading)
