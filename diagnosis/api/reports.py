"""Reports and exports. Days and months are those of the site's time zone."""

from datetime import date
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.plumbing import resolve_type_hint
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from diagnosis.api.inputs import OfSite, Query, find_site, listed_site, person
from diagnosis.api.schema import file_of
from diagnosis.models import Result, Slide
from diagnosis.reporting import case_table, daily_register, results_csv
from diagnosis.reporting.dhis2 import data_values
from diagnosis.reporting.district import table as district_table
from diagnosis.reporting.fhir import bundle
from diagnosis.reporting.site_report import report, table
from diagnosis.reporting.site_report.figures import SiteReport
from diagnosis.reporting.spreadsheet import csv_response
from labsite.models import Role, Site

FHIR_BUNDLE = {(200, bundle.MEDIA_TYPE): OpenApiTypes.OBJECT}
CSV = file_of("text/csv")


class Day(OfSite):
    day = serializers.DateField()


class Days(OfSite):
    start = serializers.DateField()
    end = serializers.DateField(help_text="Included.")


class Month(Query):
    month = serializers.RegexField(r"^2[0-9]{3}-(0[1-9]|1[0-2])$", help_text="Such as 2026-03.")

    def validate_month(self, month: str) -> date:
        return date.fromisoformat(f"{month}-01")


class MonthOfSite(OfSite, Month):
    pass


class BundleType(Query):
    type = serializers.ChoiceField(
        bundle.TYPES,
        default=bundle.COLLECTION,
        help_text="A `transaction` can be posted to a FHIR server's base address.",
    )


@extend_schema(parameters=[Days], responses={200: resolve_type_hint(SiteReport)})
@api_view(["GET"])
def site_report(request: Request) -> Response:
    """Slides, positivity, turnaround, backlog, the stain log and agreement. For admins."""
    return Response(report.site_report(**_period(request)))


@extend_schema(parameters=[Days], responses=CSV)
@api_view(["GET"])
def site_report_csv(request: Request) -> HttpResponse:
    """The site's report, for a spreadsheet. For admins."""
    figures = report.site_report(**_period(request))
    return csv_response(f"report-{figures['site']}.csv", table.HEADER, table.rows(figures))


@extend_schema(parameters=[Days], responses=CSV)
@api_view(["GET"])
def signed_slides_csv(request: Request) -> HttpResponse:
    """One row for each slide that was first signed in the period. For reviewers."""
    return results_csv.response(**_period(request))


@extend_schema(parameters=[Day], responses={200: resolve_type_hint(list[daily_register.Line])})
@api_view(["GET"])
def register(request: Request) -> Response:
    """Each slide received on a day, with its request and its standing result."""
    site = listed_site(request)
    slides = daily_register.slides(site, person(request), Day.read(request.query_params)["day"])
    return Response([daily_register.line(slide) for slide in slides])


@extend_schema(
    parameters=[MonthOfSite], responses={200: resolve_type_hint(case_table.MonthlyTable)}
)
@api_view(["GET"])
def month(request: Request) -> Response:
    """Tested and positive, with new cases apart from follow-ups. For reviewers."""
    return Response(case_table.of_month(*_month(request)))


@extend_schema(parameters=[MonthOfSite], responses=CSV)
@api_view(["GET"])
def month_csv(request: Request) -> HttpResponse:
    """The monthly table, for a spreadsheet. For reviewers."""
    return case_table.response(case_table.of_month(*_month(request)), "month")


@extend_schema(parameters=[Day], responses={200: resolve_type_hint(case_table.WeeklyTable)})
@api_view(["GET"])
def week(request: Request) -> Response:
    """The same table for the week that holds a day, from Monday to Sunday. For reviewers."""
    return Response(_week(request))


@extend_schema(parameters=[Day], responses=CSV)
@api_view(["GET"])
def week_csv(request: Request) -> HttpResponse:
    """The weekly table, for a spreadsheet. For reviewers."""
    return case_table.response(_week(request), "week")


@extend_schema(parameters=[MonthOfSite], responses=OpenApiTypes.OBJECT)
@api_view(["GET"])
def dhis2_month(request: Request) -> HttpResponse:
    """A month's DHIS2 data value set, by the mapping that an admin entered. For reviewers."""
    return data_values.response(data_values.count_month(*_month(request)))


@extend_schema(parameters=[Month], responses={200: resolve_type_hint(district_table.DistrictTable)})
@api_view(["GET"])
def district(request: Request) -> Response:
    """A month's totals at each site where you are an admin. A token opens its own site only."""
    return Response(_district(request))


@extend_schema(parameters=[Month], responses=CSV)
@api_view(["GET"])
def district_csv(request: Request) -> HttpResponse:
    """The district's table, for a spreadsheet."""
    return district_table.response(_district(request))


@extend_schema(parameters=[BundleType], responses=FHIR_BUNDLE)
@api_view(["GET"])
def result_fhir(request: Request, pk: int) -> HttpResponse:
    """This version of a result, as a FHIR R4 Bundle."""
    result = get_object_or_404(Result.objects.visible_to(person(request)), pk=pk)
    return bundle.response(bundle.of_result(result, _bundle_type(request)), f"result-{pk}")


@extend_schema(parameters=[BundleType], responses=FHIR_BUNDLE)
@api_view(["GET"])
def slide_fhir(request: Request, pk: int) -> HttpResponse:
    """The slide's report as it stands, as a FHIR R4 Bundle."""
    slide = get_object_or_404(Slide.objects.visible_to(person(request)), pk=pk)
    found = bundle.of_slide(slide, person(request), _bundle_type(request))
    return bundle.response(found, f"slide-{pk}")


def _period(request: Request) -> dict[str, Any]:
    values = Days.read(request.query_params)
    return values | {"site": find_site(request, values["site"]), "user": person(request)}


def _month(request: Request) -> tuple[Site, date]:
    site = listed_site(request, Role.REVIEWER)
    return site, MonthOfSite.read(request.query_params)["month"]


def _week(request: Request) -> case_table.WeeklyTable:
    site = listed_site(request, Role.REVIEWER)
    return case_table.of_week(site, Day.read(request.query_params)["day"])


def _district(request: Request) -> district_table.DistrictTable:
    return district_table.build(person(request), Month.read(request.query_params)["month"])


def _bundle_type(request: Request) -> str:
    return str(BundleType.read(request.query_params)["type"])


urlpatterns = [
    path("reports/site/", site_report, name="api-site-report"),
    path("reports/site-csv/", site_report_csv, name="api-site-report-csv"),
    path("reports/results-csv/", signed_slides_csv, name="api-results-csv"),
    path("reports/register/", register, name="api-register"),
    path("reports/month/", month, name="api-month"),
    path("reports/month-csv/", month_csv, name="api-month-csv"),
    path("reports/week/", week, name="api-week"),
    path("reports/week-csv/", week_csv, name="api-week-csv"),
    path("reports/dhis2/", dhis2_month, name="api-dhis2"),
    path("reports/district/", district, name="api-district"),
    path("reports/district-csv/", district_csv, name="api-district-csv"),
    path("results/<int:pk>/fhir/", result_fhir, name="api-result-fhir"),
    path("slides/<int:pk>/fhir/", slide_fhir, name="api-slide-fhir"),
]
