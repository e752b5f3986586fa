"""Recording how two readers compared, so that the site's report can add it up."""

from typing import Any, NamedTuple, Self

from diagnosis import rounds
from diagnosis.films import Finding, counts_agree, findings_agree
from diagnosis.models import Reading, Result, Slide, Species
from diagnosis.quality.models import Comparison
from diagnosis.results.signing import finding_of


class Opinion(NamedTuple):
    """What one reader made of a slide."""

    finding: Finding
    species: list[str]
    reader_id: int | None = None

    @classmethod
    def of(cls, signed: Reading | Result) -> Self:
        reader_id = signed.signer_id if isinstance(signed, Result) else signed.finished_by_id
        return cls(finding_of(signed), signed.species, reader_id)

    @property
    def named_species(self) -> set[str]:
        return set(self.species) - {Species.UNDETERMINED}


def compare(reference: Opinion, other: Opinion) -> dict[str, Any]:
    """The verdicts that a `Comparison` stores."""
    species = reference.named_species, other.named_species
    same_species = species[0] == species[1] if all(species) else None
    findings = reference.finding, other.finding
    return {
        "same_species": same_species,
        "close_count": counts_agree(*findings) if all(each.per_ul for each in findings) else None,
        "agrees": same_species is not False and findings_agree(*findings),
    }


def record(kind: Comparison.Kind, slide: Slide, first: Opinion, later: Opinion) -> bool:
    """Compare two readers, and return whether they agree.

    Only a slide's first comparison of a kind is kept: later readers may know the outcome.
    """
    # A cross-checker gives the reference count. Two readers of one result go by the first.
    is_check = kind == Comparison.Kind.CROSS_CHECK
    verdicts = compare(later, first) if is_check else compare(first, later)
    values = verdicts | {
        "first_reader_id": first.reader_id,
        "other_reader_id": later.reader_id,
        "first_outcome": first.finding.outcome,
        "other_outcome": later.finding.outcome,
    }
    Comparison.objects.get_or_create(values, site_id=slide.site_id, slide=slide, kind=kind)
    return bool(verdicts["agrees"])


def record_second_reading(reading: Reading, **kwargs: Any) -> None:
    # The second reader of an amendment could have seen the result that it amends.
    if reading.kind == Reading.Kind.SECOND and reading.slide.result_id is None:
        first = Opinion.of(rounds.first_reading(reading.slide))
        record(Comparison.Kind.SECOND, reading.slide, first, Opinion.of(reading))
