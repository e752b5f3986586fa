"""The daily register, the monthly table and the district's table."""

from datetime import date, timedelta
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from diagnosis.models import PatientIdentity, Slide
from diagnosis.reporting import daily_register, monthly_table
from diagnosis.reporting.district import table as district_table
from diagnosis.reporting.forms import DayForm, MonthForm
from diagnosis.results import wording
from labsite.access import SignedInRequest, SiteRequest, network_admin_view, site_view
from labsite.models import Role, Site

REGISTER_PAGE_SIZE = 200
REGISTER_WORDS: dict[str, dict[str, Any]] = {
    "sex": dict(PatientIdentity.Sex.choices),
    "setting": dict(Slide.Setting.choices),
    "case": dict(Slide.Case.choices),
    "state": dict(Slide.State.choices),
    "rapid_test": dict(Slide.RapidTest.choices),
}


@site_view()
@require_safe
def register(request: SiteRequest, site: Site) -> HttpResponse:
    form = DayForm.or_today(request.GET)
    context: dict[str, Any] = {"site": site, "form": form}
    if form.is_valid():
        day: date = form.cleaned_data["day"]
        slides = daily_register.slides(site, request.user, day)
        page = Paginator(slides, REGISTER_PAGE_SIZE).get_page(request.GET.get("page"))
        context |= {
            "day": day,
            "before": day - timedelta(1),
            "after": day + timedelta(1),
            "page": page,
            "lines": [_in_words(daily_register.line(slide)) for slide in page],
        }
    return _page(request, "register", context)


@site_view(Role.REVIEWER)
@require_safe
def month(request: SiteRequest, site: Site) -> HttpResponse:
    form = MonthForm.or_today(request.GET)
    context: dict[str, Any] = {"site": site, "form": form}
    if form.is_valid():
        table = monthly_table.build(site, form.cleaned_data["month"])
        if "csv" in request.GET:
            return monthly_table.response(table)
        sections = [(_("New cases"), table["new"]), (_("Follow-ups"), table["follow_up"])]
        context |= {"table": table, "sections": [_labelled(*each) for each in sections]}
    return _page(request, "month", context)


@site_view(Role.ADMIN)
@require_safe
def district(request: SiteRequest, site: Site) -> HttpResponse:
    return _district(request)


@network_admin_view
@require_safe
def network_district(request: SignedInRequest) -> HttpResponse:
    return _district(request)


def _district(request: SignedInRequest) -> HttpResponse:
    form = MonthForm.or_today(request.GET)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        table = district_table.build(request.user, form.cleaned_data["month"])
        if "csv" in request.GET:
            return district_table.response(table)
        total = [table["total"]] if len(table["sites"]) > 1 else []
        context |= {"table": table, "rows": [*table["sites"], *total]}
    return _page(request, "district", context)


def _page(request: SignedInRequest, name: str, context: dict[str, Any]) -> HttpResponse:
    status = 400 if context["form"].errors else 200
    return render(request, f"reporting/tables/{name}.html", context, status=status)


def _in_words(line: daily_register.Line) -> dict[str, Any]:
    values: dict[str, Any] = dict(line)
    words = {name: labels.get(values[name], "") for name, labels in REGISTER_WORDS.items()}
    species = wording.species(line["result"]["species"]) if line["result"] else ""
    return values | {"words": words | {"species": species}}


def _labelled(title: str, section: monthly_table.Section) -> dict[str, Any]:
    """Name a section's rows, and leave out the unknown and other groups where they are empty."""
    rare = ("unknown", "other", "sex_unknown")
    return {
        "title": title,
        "all": section["groups"]["all"],
        "groups": [
            (name, monthly_table.GROUPS[name], tests)
            for name, tests in section["groups"].items()
            if name not in rare or tests["microscopy"]["tested"] or tests["thin_only"]["tested"]
        ],
        "species": [(monthly_table.SPECIES[name], n) for name, n in section["species"].items()],
    }
