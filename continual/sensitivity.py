"""Measures a site's models on the fields that were drawn at random and checked whole."""

from typing import NamedTuple

from django.db.models import QuerySet

from continual.models import FieldCheck
from diagnosis.analysis import deployments
from diagnosis.models.bundles import MeasuredSensitivity
from diagnosis.review.state import UNSURE, checked_cells
from diagnosis.vision.analysis import INFECTED, UNINFECTED
from labsite.models import Site

LEAST_PARASITES = 20
# Only the newest say how the models do now.
MOST_CHECKS = 200


class CheckedPhotos(NamedTuple):
    """Plain counts over the photos, which anyone can repeat by hand."""

    photos: int
    parasites_found: int
    parasites: int
    false_alarms: int
    # Red cells, so none in a thick film.
    healthy_cells: int
    # The share found, with each photo weighted by how many it stands for. None without parasites.
    weighted_share: float | None


def finished() -> QuerySet[FieldCheck]:
    return FieldCheck.objects.filter(
        at_random=True, dropped=False, field__checked_in__isnull=False, field__rejection=""
    )


def current(site: Site, film: str) -> CheckedPhotos:
    """Sum the newest checks of fields that the site's present bundle analysed."""
    bundle = deployments.serving(site.pk, film).bundle
    counted = finished().filter(site=site, field__analysis__bundle=bundle).exclude(parasites=None)
    checks = list(counted.order_by("-pk")[:MOST_CHECKS])
    found = sum(each.weight * (each.parasites_found or 0) for each in checks)
    parasites = sum(each.weight * (each.parasites or 0) for each in checks)
    return CheckedPhotos(
        len(checks),
        sum(each.parasites_found or 0 for each in checks),
        sum(each.parasites or 0 for each in checks),
        sum(each.false_alarms or 0 for each in checks),
        sum(each.healthy_cells or 0 for each in checks),
        found / parasites if parasites else None,
    )


def measure(site: Site, film: str) -> None:
    """Count the checks that are not yet counted, and store the sensitivity that results quote."""
    for check in finished().filter(site=site, parasites=None).select_related("field__analysis"):
        cells = [cell for cell in checked_cells(check.field) or () if cell.name != UNSURE]
        suggested = [cell for cell in cells if cell.model_name == INFECTED]
        found = sum(cell.is_parasite for cell in suggested)
        FieldCheck.objects.filter(pk=check.pk).update(
            parasites_found=found,
            parasites=sum(cell.is_parasite for cell in cells),
            false_alarms=len(suggested) - found,
            healthy_cells=sum(cell.name == UNINFECTED for cell in cells),
        )
    checked = current(site, film)
    if checked.parasites < LEAST_PARASITES or checked.weighted_share is None:
        MeasuredSensitivity.objects.filter(site=site, bundle__film=film).delete()
        return
    # Laplace's rule, so that a result never assumes that every parasite is found, or none.
    value = round((checked.weighted_share * checked.parasites + 1) / (checked.parasites + 2), 3)
    bundle = deployments.serving(site.pk, film).bundle
    MeasuredSensitivity.objects.update_or_create(
        site=site, bundle=bundle, defaults={"value": value}
    )
