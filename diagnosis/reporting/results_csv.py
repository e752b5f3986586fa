"""A period's results as CSV, with one row for each signed slide."""

from collections.abc import Callable
from datetime import date

from django.db.models import BooleanField, ExpressionWrapper, OuterRef, QuerySet
from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.exceptions import Refused
from diagnosis.models import Outcome, Result, StatedOutcome
from diagnosis.models.slides import blinded
from diagnosis.reporting.models import SlideSummary
from diagnosis.reporting.period import Period
from diagnosis.reporting.spreadsheet import Cell, csv_response
from diagnosis.reporting.summaries import within
from diagnosis.results import wording
from labsite import audit
from labsite.access import require_role
from labsite.models import Role, Site, User

MAX_DAYS = 366
Columns = dict[str, Callable[[Result], Cell]]

REQUEST: Columns = {
    "site": lambda result: result.site.code,
    "patient": lambda result: result.patient.code,
    "sex": lambda result: result.subject.sex if hasattr(result, "subject") else "",
    "age": wording.age,
    "slide": lambda result: result.slide.code,
    "requester": lambda result: result.snapshot["requester"],
    "collected_at": lambda result: result.collected_at,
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
    "red_cells": lambda result: _thin(result, "red_cells"),
    "asexual": lambda result: _thin(result, "asexual"),
    "gametocytes": lambda result: _thin(result, "gametocytes"),
    "unsure": lambda result: _thin(result, "unsure"),
    "percent": lambda result: _share(result, "percent"),
    "percent_low": lambda result: _share(result, "percent_low"),
    "percent_high": lambda result: _share(result, "percent_high"),
    "per_ul": lambda result: result.per_ul or None,
    "missed_per_ul": lambda result: result.finding.missed_per_ul,
    "method": lambda result: result.snapshot["method"],
    "thick_film": lambda result: _thick_film(result),
    "thick_film_per_ul": lambda result: _thick(result, "per_ul") or None,
    "rapid_test": lambda result: result.snapshot["rapid_test"],
    "cautions": lambda result: " ".join(wording.cautions(result.finding, result.snapshot)),
    "signed_at": lambda result: result.signed_at,
    "signer": lambda result: result.printed["signer"],
    "cosigner": lambda result: result.printed["cosigner"],
    "bundles": lambda result: " ".join(result.snapshot["bundles"]),
    "density_from": lambda result: result.finding.density_from,
    "thick_fields": lambda result: _thick(result, "fields"),
    "thick_white_cells": lambda result: _thick(result, "white_cells"),
    "thick_asexual": lambda result: _thick(result, "asexual"),
    "thick_gametocytes": lambda result: _thick(result, "gametocytes"),
    "thin_film": lambda result: _thin(result, "outcome"),
    "thin_film_per_ul": lambda result: _thin(result, "per_ul") or None,
    "order_number": lambda result: result.snapshot.get("order_number", ""),
    "ward": lambda result: result.snapshot.get("ward", ""),
    "pregnant": lambda result: result.snapshot.get("pregnant"),
    "case": lambda result: result.signed_case,  # type: ignore[attr-defined]
    "entered_by": lambda result: result.printed.get("entered_by", ""),
    "per_ul_low": lambda result: result.finding.per_ul_low if result.per_ul else None,
    "per_ul_high": lambda result: result.finding.per_ul_high if result.per_ul else None,
    "sampling": lambda result: _sampling(result),
}


def standing_results(site: Site, start: date, end: date) -> QuerySet[Result]:
    """The latest result of each slide that was first signed on these days.

    An amendment thus corrects its slide's own period, and never counts it in a second one.
    """
    signed = within(site, Period(start, end, site))
    latest = Result.objects.filter(pk__in=signed.values("slide__result"))
    return latest.select_related("site", "slide", "patient__identity", "subject")


def response(site: Site, user: User, start: date, end: date) -> HttpResponse:
    require_role(user, site, Role.REVIEWER)
    if (end - start).days >= MAX_DAYS:
        raise Refused("invalid_period", _("Export at most one year at a time."))
    results = (
        standing_results(site, start, end)
        .annotate(blinded=ExpressionWrapper(blinded(user, "slide__"), BooleanField()))
        .annotate(signed_case=SlideSummary.objects.filter(slide=OuterRef("slide")).values("case"))
        .order_by("slide")
    )
    rows = (_row(result, result.blinded) for result in results.iterator())
    name = f"{'demo-' if site.is_demo else ''}results-{site.code}-{start}-{end}.csv"
    with timezone.override(site.zone):
        download = csv_response(name, [*REQUEST, *FINDING], rows)
    audit.record("results.exported", site, site=site, actor=user, after={"from": start, "to": end})
    return download


def _row(result: Result, is_blinded: bool) -> list[Cell]:
    """Write a row, with no finding if the reader must not see it yet."""
    request = [cell(result) for cell in REQUEST.values()]
    if is_blinded:
        return [*request, "blinded", *[None] * (len(FINDING) - 1)]
    return [*request, *(cell(result) for cell in FINDING.values())]


def _thick_film(result: Result) -> str:
    """The thick film's outcome, in the words in which one is entered on a slide."""
    if _thick(result, "inconclusive_because") == "unreadable":
        return StatedOutcome.UNREADABLE
    return StatedOutcome.SEEN if result.thick_outcome == Outcome.POSITIVE else result.thick_outcome


def _thick(result: Result, name: str) -> Cell:
    return getattr(result.finding.films.thick, name, None)


def _thin(result: Result, name: str) -> Cell:
    return getattr(result.finding.films.thin, name, None)


def _share(result: Result, name: str) -> Cell:
    return _thin(result, name) if _thin(result, "asexual") else None


def _sampling(result: Result) -> str:
    count = result.finding.density_count
    return ". ".join(wording.sample_lines(count)) if count else ""
