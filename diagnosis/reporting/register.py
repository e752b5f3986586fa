"""The lab's register for a period: one row for each signed slide, as CSV."""

from collections.abc import Callable
from datetime import date

from django.db.models import BooleanField, ExpressionWrapper, QuerySet
from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.exceptions import Refused
from diagnosis.models import Result
from diagnosis.models.slides import blinded
from diagnosis.reporting.period import Period
from diagnosis.reporting.signed import within
from diagnosis.reporting.spreadsheet import Cell, csv_response
from diagnosis.results import wording
from labsite import audit
from labsite.access import require_role
from labsite.models import Role, Site, User

MAX_DAYS = 366
Columns = dict[str, Callable[[Result], Cell]]

REQUEST: Columns = {
    "site": lambda result: result.site.code,
    "patient": lambda result: result.patient.code,
    "sex": lambda result: "" if result.patient.is_erased else result.patient.identity.sex,
    "age": wording.age,
    "slide": lambda result: result.slide.code,
    "requester": lambda result: result.snapshot["requester"],
    "collected_at": wording.collected_at,
    "received_at": lambda result: result.slide.created_at,
}
FINDING: Columns = {
    "status": lambda result: result.status,
    "version": lambda result: result.version,
    "awaits_amendment": lambda result: result.slide.awaits_amendment,
    "outcome": lambda result: result.outcome,
    "finding": lambda result: wording.headline(result.finding),
    "species": lambda result: " + ".join(result.species),
    "urgent": lambda result: result.urgent,
    "red_cells": lambda result: result.red_cells,
    "asexual": lambda result: result.asexual,
    "gametocytes": lambda result: result.gametocytes,
    "unsure": lambda result: result.unsure,
    "percent": lambda result: result.percent if result.asexual else None,
    "percent_low": lambda result: result.percent_low if result.asexual else None,
    "percent_high": lambda result: result.percent_high if result.asexual else None,
    "per_ul": lambda result: result.per_ul if result.asexual else None,
    "missed_per_ul": lambda result: result.missed_per_ul,
    "method": lambda result: result.snapshot["method"],
    "thick_film": lambda result: result.snapshot["thick_film"],
    "thick_film_per_ul": lambda result: result.snapshot["thick_film_per_ul"],
    "rapid_test": lambda result: result.snapshot["rapid_test"],
    "cautions": lambda result: " ".join(wording.cautions(result.finding, result.snapshot)),
    "signed_at": lambda result: result.signed_at,
    "signer": lambda result: str(result.signer),
    "cosigner": lambda result: str(result.cosigner or ""),
    "bundles": lambda result: " ".join(result.snapshot["bundles"]),
}


def standing_results(site: Site, start: date, end: date) -> QuerySet[Result]:
    """The latest result of each slide that was first signed on these days.

    An amendment thus corrects its slide's own period, and never counts it in a second one.
    """
    signed = within(site, Period(start, end, site.zone))
    latest = Result.objects.filter(pk__in=signed.values("slide__result"))
    return latest.select_related("site", "slide", "patient__identity")


def response(site: Site, user: User, start: date, end: date) -> HttpResponse:
    require_role(user, site, Role.REVIEWER)
    if (end - start).days >= MAX_DAYS:
        raise Refused("invalid_period", _("Export at most one year at a time."))
    results = (
        standing_results(site, start, end)
        .select_related("signer", "cosigner")
        .annotate(blinded=ExpressionWrapper(blinded(user, "slide__"), BooleanField()))
        .order_by("slide")
    )
    rows = (_row(result, result.blinded) for result in results.iterator())
    name = f"{'demo-' if site.is_demo else ''}results-{site.code}-{start}-{end}.csv"
    with timezone.override(site.zone):
        download = csv_response(name, [*REQUEST, *FINDING], rows)
    audit.record("results.exported", site, site=site, actor=user, after={"from": start, "to": end})
    return download


def _row(result: Result, is_blinded: bool) -> list[Cell]:
    """A slide that the reader must not see yet keeps its row, so that none seems to be missing."""
    request = [cell(result) for cell in REQUEST.values()]
    if is_blinded:
        return [*request, "blinded", *[None] * (len(FINDING) - 1)]
    return [*request, *(cell(result) for cell in FINDING.values())]
