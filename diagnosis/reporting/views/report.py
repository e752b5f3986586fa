from datetime import date, timedelta

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from diagnosis.exceptions import Refused
from diagnosis.models import Rejection
from diagnosis.reporting import case_table
from diagnosis.reporting.forms import PeriodForm
from diagnosis.reporting.site_report import charts, table
from diagnosis.reporting.site_report.figures import SiteReport
from diagnosis.reporting.site_report.report import site_report
from diagnosis.reporting.spreadsheet import csv_response
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site

USUAL_LENGTH = timedelta(days=29)


@site_view(Role.ADMIN)
@require_safe
def page(request: SiteRequest, site: Site) -> HttpResponse:
    return _page(request, site, *_report(request, site))


@site_view(Role.ADMIN)
@require_safe
def download(request: SiteRequest, site: Site) -> HttpResponse:
    form, report = _report(request, site)
    if report is None:
        return _page(request, site, form, report)
    name = f"report-{site.code}-{report['start']}-{report['end']}.csv"
    return csv_response(name, table.HEADER, table.rows(report))


def _report(request: SiteRequest, site: Site) -> tuple[PeriodForm, SiteReport | None]:
    today = timezone.localdate()
    form = PeriodForm(request.GET or {"start": today - USUAL_LENGTH, "end": today})
    if form.is_valid():
        try:
            return form, site_report(site, request.user, **form.cleaned_data)
        except Refused as refusal:
            form.add_error(None, refusal.message)
    return form, None


def _page(
    request: SiteRequest, site: Site, form: PeriodForm, report: SiteReport | None
) -> HttpResponse:
    context = {"site": site, "form": form, "report": report, "presets": _presets()}
    if report:
        names = case_table.SPECIES
        reasons = report["images"]["reasons"]
        context |= {
            "charts": charts.describe(report),
            "steps": [(charts.label(report, step), step) for step in report["steps"]],
            "species": [(names[name], count) for name, count in report["species"].items()],
            "stain_gaps": _runs(report["stain_log"]["days_missing"]),
            "reasons": [(Rejection(name).label, count) for name, count in reasons.items()],
        }
    return render(request, "reporting/report/report.html", context, status=200 if report else 400)


def _runs(days: list[date]) -> list[list[date]]:
    """Join sorted days into runs of consecutive ones, each as its first and last day."""
    runs: list[list[date]] = []
    for day in days:
        if runs and day - runs[-1][1] == timedelta(1):
            runs[-1][1] = day
        else:
            runs.append([day, day])
    return runs


def _presets() -> list[tuple[str, date, date]]:
    today = timezone.localdate()
    last_month = today.replace(day=1) - timedelta(days=1)
    return [
        (_("Last 30 days"), today - USUAL_LENGTH, today),
        (_("This month"), today.replace(day=1), today),
        (_("Last month"), last_month.replace(day=1), last_month),
        (_("This year"), today.replace(month=1, day=1), today),
    ]
