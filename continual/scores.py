"""Reading the scores that runs have kept."""

from continual.method.tallies import Tally
from continual.models import Score
from diagnosis.models import BundleVersion, Field


def of(bundle: str, fields: list[Field]) -> dict[int, Tally]:
    """By field, for those that the bundle was scored on against their present labels."""
    readings = {field.pk: field.checked_in_id for field in fields}
    kept = Score.objects.filter(bundle=bundle, field__in=list(readings))
    return {
        field: Tally(*counts)
        for field, reading, counts in kept.values_list("field", "reading", "counts")
        if reading == readings[field]
    }


def random_name(origin: BundleVersion) -> str:
    """What the untrained models of a line's design are scored as."""
    return f"random-for-{origin.pk}"
