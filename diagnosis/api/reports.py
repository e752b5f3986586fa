"""Figures and files for a period, in the site's time zone."""

from datetime import date
from typing import Any

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.plumbing import resolve_type_hint
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from diagnosis.api.inputs import OfSite, find_site, person
from diagnosis.api.schema import file_of
from diagnosis.reporting import dhis2, register
from diagnosis.reporting.site_report import report, table
from diagnosis.reporting.site_report.figures import SiteReport
from diagnosis.reporting.spreadsheet import csv_response
from labsite.models import Role


class Days(OfSite):
    start = serializers.DateField()
    end = serializers.DateField(help_text="Included.")


class Month(OfSite):
    month = serializers.RegexField(r"^2[0-9]{3}-(0[1-9]|1[0-2])$", help_text="Such as 2026-03.")


@extend_schema(parameters=[Days], responses={200: resolve_type_hint(SiteReport)})
@api_view(["GET"])
def site_report(request: Request) -> Response:
    """Slides, positivity, turnaround, backlog and agreement. For admins."""
    return Response(report.site_report(**_period(request)))


@extend_schema(parameters=[Days], responses=file_of("text/csv"))
@api_view(["GET"])
def site_report_csv(request: Request) -> HttpResponse:
    """The site's report, for a spreadsheet. For admins."""
    figures = report.site_report(**_period(request))
    return csv_response(f"report-{figures['site']}.csv", table.HEADER, table.rows(figures))


@extend_schema(parameters=[Days], responses=file_of("text/csv"))
@api_view(["GET"])
def results_csv(request: Request) -> HttpResponse:
    """One row for each slide that was first signed in the period. For reviewers."""
    return register.response(**_period(request))


@extend_schema(parameters=[Month], responses=OpenApiTypes.OBJECT)
@api_view(["GET"])
def dhis2_month(request: Request) -> HttpResponse:
    """A month's DHIS2 data value set, by the mapping that an admin entered. For reviewers."""
    values = Month.read(request.query_params)
    site = find_site(request, values["site"], Role.REVIEWER)
    return dhis2.response(dhis2.count_month(site, date.fromisoformat(f"{values['month']}-01")))


def _period(request: Request) -> dict[str, Any]:
    values = Days.read(request.query_params)
    return values | {"site": find_site(request, values["site"]), "user": person(request)}


urlpatterns = [
    path("reports/site/", site_report, name="api-site-report"),
    path("reports/site-csv/", site_report_csv, name="api-site-report-csv"),
    path("reports/results-csv/", results_csv, name="api-results-csv"),
    path("reports/dhis2/", dhis2_month, name="api-dhis2"),
]
