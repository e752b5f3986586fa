"""The daily register, the monthly and weekly tables, and the district's table."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import Any

from django.core.paginator import Paginator
from django.forms import Form
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from diagnosis.models import PatientIdentity, Slide
from diagnosis.reporting import case_table, daily_register
from diagnosis.reporting.district import table as district_table
from diagnosis.reporting.forms import DayForm, MonthForm, WeekForm
from diagnosis.results import wording
from labsite import age_bands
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
    table = case_table.of_month(site, form.cleaned_data["month"]) if form.is_valid() else None
    return _cases(request, form, table, "month")


@site_view(Role.REVIEWER)
@require_safe
def week(request: SiteRequest, site: Site) -> HttpResponse:
    form = WeekForm.or_today(request.GET)
    table = case_table.of_week(site, form.cleaned_data["day"]) if form.is_valid() else None
    return _cases(request, form, table, "week")


def _cases(
    request: SiteRequest, form: Form, table: case_table.Table | None, step: str
) -> HttpResponse:
    context: dict[str, Any] = {"site": request.site, "form": form, "step": step}
    if table and "csv" in request.GET:
        return case_table.response(table, step)
    if table:
        sections = [(_("New cases"), table["new"]), (_("Follow-ups"), table["follow_up"])]
        context |= {
            "table": table,
            "before": table["start"] - timedelta(1),
            "after": table["end"] + timedelta(1),
            "sections": [_labelled(*each) for each in sections],
            "by_age_and_sex": _by_age_and_sex(table["new"]),
        }
    return _page(request, "cases", context)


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


def _labelled(title: str, section: case_table.Section) -> dict[str, Any]:
    labels = {
        "all": _("All patients"),
        **{age: age_bands.label(age) for age in section["age_and_sex"]},
        **case_table.SEXES,
        "pregnant": _("Pregnant"),
    }
    groups = section["groups"]
    return {
        "title": title,
        "all": groups["all"],
        "groups": [(name, labels[name], groups[name]) for name in _shown(section, groups)],
        "species": [(case_table.SPECIES[name], n) for name, n in section["species"].items()],
    }


def _by_age_and_sex(section: case_table.Section) -> dict[str, Any]:
    """A row for each figure, and a column for each age band and sex, as ministries' forms have."""
    ages, sexes = _shown(section, section["age_and_sex"]), _shown(section, case_table.SEXES)
    columns: list[Any] = [section["age_and_sex"][age][sex] for age in ages for sex in sexes]
    columns.append(section["groups"]["all"])
    tests = {
        "microscopy": _("Microscopy, with a thick film"),
        "thin_only": _("Thin film only"),
        "rapid_test": _("Rapid test"),
    }
    return {
        "ages": [age_bands.label(age) for age in ages],
        "sexes": [case_table.SEXES[sex] for sex in sexes],
        "rows": [
            (title, label, [each[test][figure] for each in columns])
            for test, title in tests.items()
            for figure, label in (("tested", _("Tested")), ("positive", _("Positive")))
        ],
    }


def _shown(section: case_table.Section, groups: Iterable[str]) -> list[str]:
    """Leave out the unknown and other groups where they are empty."""
    rare = (age_bands.UNKNOWN, "other", "sex_unknown")
    tests: dict[str, Any] = section["groups"]
    return [g for g in groups if g not in rare or any(t["tested"] for t in tests[g].values())]
