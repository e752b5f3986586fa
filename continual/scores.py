"""Reads the scores that runs have kept for the report."""

from continual import labels
from continual.method.confusion import ConfusionCounts
from continual.models import Score
from diagnosis.models import BundleVersion
from labsite.models import Site

# Of a site's newest test fields with parasites, and as many without.
TEST_WINDOW = 100


def test_fields(site: Site, film: str) -> dict[int, int]:
    """Map each of the site's test fields to the reading that holds its labels."""
    split = [labels.Split.TEST]
    fields = labels.signed_fields(split).filter(photo_deleted_at=None)
    newest = fields.filter(pk__in=labels.window(site, film, split, TEST_WINDOW))
    return dict(newest.values_list("pk", "labels_in"))


def of(bundle: str, readings: dict[int, int]) -> dict[int, ConfusionCounts]:
    """Give the counts of each field that the bundle was scored on against its present labels."""
    kept = Score.objects.filter(bundle=bundle, field__in=list(readings))
    return {
        field: ConfusionCounts.load(counts)
        for field, reading, counts in kept.values_list("field", "reading", "counts")
        if reading == readings[field]
    }


def random_name(origin: BundleVersion) -> str:
    """Name the untrained models of a line's design."""
    return f"random-for-{origin.pk}"
