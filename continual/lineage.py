"""The server's line of retrained bundles, and the patients that they were trained on."""

from django.db.models import Q, QuerySet

from continual.models import Run
from diagnosis.analysis import bundles, deployments
from diagnosis.models import Deployment, Field
from diagnosis.models.bundles import THIN_FILM, BundleVersion


def promoted(film: str) -> QuerySet[BundleVersion]:
    """Select the bundles that passed the gate and were not rolled back, the newest first."""
    passed = BundleVersion.objects.filter(film=film, run__state=Run.State.PROMOTED)
    return passed.defer("card").order_by("-pk")


def newest(film: str = THIN_FILM) -> BundleVersion:
    """Give the head of the line, from which the next run starts.

    A line from an earlier release's starter ends once all its sites have left it for the new one.
    """
    base = bundles.configured(film)
    head = next((each for each in promoted(film) if bundles.descends_from(each, base)), base)
    line = bundles.lineage(head)
    if base in line:
        return head
    sites = set(Deployment.objects.filter(bundle__in=line[1:]).values_list("site", flat=True))
    has_ended = sites and all(deployments.serving(pk, film).bundle == base for pk in sites)
    return base if has_ended else head


def trained_patients(*heads: BundleVersion, also: Run | None = None) -> set[int]:
    """Find the patients that these bundles or their ancestors, or the run `also`, trained on."""
    line = {version for head in heads for version in bundles.lineage(head)}
    lists = Run.objects.filter(Q(candidate__in=line) | Q(pk=also and also.pk))
    return {
        patient
        for own, replayed in lists.values_list("new_fields", "replayed_fields")
        for patient in Field.objects.filter(pk__in=[pk for pk, _ in own + replayed]).values_list(
            "slide__patient", flat=True
        )
    }
