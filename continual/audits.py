"""Measures a site's models on the fields that were drawn at random and checked whole."""

from typing import Any

from django.db.models import F, QuerySet, Sum

from continual.models import FieldCheck
from diagnosis.analysis import deployments
from diagnosis.models.bundles import THIN_FILM, MeasuredSensitivity
from diagnosis.reporting.district.model_figures import ModelFigures
from diagnosis.review.state import UNSURE, checked_cells
from diagnosis.vision.analysis import INFECTED, UNINFECTED
from labsite.models import Site

LEAST_PARASITES = 20
# Only the newest say how the models do now.
MOST_CHECKS = 200
COUNTS = ModelFigures._fields


def finished() -> QuerySet[FieldCheck]:
    return FieldCheck.objects.filter(
        at_random=True, dropped=False, field__checked_in__isnull=False, field__rejection=""
    )


def current(site: Site, film: str) -> ModelFigures:
    """Sum the newest checks of fields that the site's present bundle analysed."""
    bundle = deployments.serving(site.pk, film).bundle
    newest = finished().filter(site=site, field__analysis__bundle=bundle).order_by("-pk")
    ids = list(newest.values_list("pk", flat=True)[:MOST_CHECKS])
    return _by_site(finished().filter(pk__in=ids)).get(site.pk, ModelFigures())


def for_district(site_ids: list[int]) -> dict[int, ModelFigures]:
    return _by_site(finished().filter(site__in=site_ids, field__film=THIN_FILM))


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
    figures = current(site, film)
    if figures.parasites < LEAST_PARASITES:
        MeasuredSensitivity.objects.filter(site=site, bundle__film=film).delete()
        return
    # Laplace's rule, so that a result never assumes that every parasite is found, or none.
    value = round((figures.parasites_found + 1) / (figures.parasites + 2), 3)
    bundle = deployments.serving(site.pk, film).bundle
    MeasuredSensitivity.objects.update_or_create(
        site=site, bundle=bundle, defaults={"value": value}
    )


def _by_site(checks: QuerySet[FieldCheck]) -> dict[int, ModelFigures]:
    """Weigh each check by how unlikely it was to be drawn, and scale to the cells really seen."""
    sums = {f"weighted_{name}": Sum(F(name) * F("weight")) for name in COUNTS}
    rows: Any = checks.exclude(parasites=None).values("site").order_by()
    found = {}
    for row in rows.annotate(seen=Sum("parasites"), healthy=Sum("healthy_cells"), **sums):
        hits, parasites, alarms, healthy = (row[name] for name in sums)
        found[row["site"]] = ModelFigures(
            round(row["seen"] * hits / parasites) if parasites else 0,
            row["seen"],
            round(row["healthy"] * alarms / healthy) if healthy else 0,
            row["healthy"],
        )
    return found
