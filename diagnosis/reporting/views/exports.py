from typing import Any

from dateutil.relativedelta import relativedelta
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from diagnosis.exceptions import Refused
from diagnosis.models import Result
from diagnosis.reporting import dhis2, results_csv
from diagnosis.reporting.fhir import bundle
from diagnosis.reporting.forms import ElementForm, ElementForms, MappingForm, MonthForm, PeriodForm
from diagnosis.reporting.models import Dhis2Mapping
from diagnosis.results import reclassified
from labsite import audit
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site


@site_view(Role.REVIEWER)
@require_safe
def overview(request: SiteRequest, site: Site) -> HttpResponse:
    return _overview(request, site)


@site_view(Role.REVIEWER)
@require_safe
def signed_slides_csv(request: SiteRequest, site: Site) -> HttpResponse:
    form = PeriodForm(request.GET)
    if form.is_valid():
        try:
            return results_csv.response(site, request.user, **form.cleaned_data)
        except Refused as refusal:
            form.add_error("end", refusal.message)
    return _overview(request, site, period_form=form, status=400)


@site_view(Role.REVIEWER)
@require_safe
def dhis2_json(request: SiteRequest, site: Site) -> HttpResponse:
    form = MonthForm(request.GET)
    if not form.is_valid():
        return _overview(request, site, status=400)
    try:
        return dhis2.response(dhis2.count_month(site, form.cleaned_data["month"]))
    except Refused as refusal:
        return _overview(request, site, status=refusal.status)


@site_view(Role.ADMIN)
def dhis2_mapping(request: SiteRequest, site: Site) -> HttpResponse:
    mapping = Dhis2Mapping.objects.filter(site=site).first()
    before = _described(mapping)
    data = request.POST if request.method == "POST" else None
    form = MappingForm(data, instance=mapping)
    rows = ElementForms(initial=_rows(mapping)) if data is None else ElementForms(data)
    if not (form.is_valid() and rows.is_valid()):
        return render(
            request, "reporting/exports/mapping.html", {"site": site, "form": form, "rows": rows}
        )
    with transaction.atomic():
        mapping = Dhis2Mapping.objects.update_or_create(form.cleaned_data, site=site)[0]
        mapping.elements.all().delete()
        mapping.elements.add(*(row.instance for row in rows.kept()), bulk=False)
        change = {"before": before, "after": _described(mapping)}
        audit.record("dhis2.mapped", mapping, site=site, actor=request.user, **change)
    messages.success(request, _("The mapping is saved."))
    return redirect("dhis2-mapping" if "more" in request.POST else "exports", site.code)


@site_view()
@require_safe
def result_fhir(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    result = get_object_or_404(Result.objects.visible_to(request.user), site=site, pk=pk)
    return bundle.response(bundle.of_result(result), f"result-{pk}")


def _overview(
    request: SiteRequest, site: Site, period_form: PeriodForm | None = None, status: int = 200
) -> HttpResponse:
    today = timezone.localdate()
    last_month = f"{today - relativedelta(months=1):%Y-%m}"
    month_form = MonthForm({"month": request.GET.get("month", last_month)})
    context: dict[str, Any] = {
        "site": site,
        "period_form": period_form
        or PeriodForm(initial={"start": today.replace(day=1), "end": today}),
        "month_form": month_form,
        "has_reclassified": reclassified.results(site).exists(),
    }
    if month_form.is_valid():
        try:
            context["month"] = dhis2.count_month(site, month_form.cleaned_data["month"])
        except Refused as refusal:
            context["refusal"] = refusal
    return render(request, "reporting/exports/overview.html", context, status=status)


def _rows(mapping: Dhis2Mapping | None) -> list[Any]:
    return list(mapping.elements.values(*ElementForm.Meta.fields)) if mapping else []


def _described(mapping: Dhis2Mapping | None) -> dict[str, str]:
    if mapping is None:
        return {}
    rows = "; ".join(" ".join(filter(None, row.values())) for row in _rows(mapping))
    return {name: getattr(mapping, name) for name in MappingForm.Meta.fields} | {"rows": rows}
