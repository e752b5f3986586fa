from typing import Any

from dateutil.relativedelta import relativedelta
from django.contrib import messages
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from diagnosis.exceptions import Refused
from diagnosis.forms import cells
from diagnosis.models import Result
from diagnosis.reporting import results_csv
from diagnosis.reporting.dhis2 import data_values, mapping
from diagnosis.reporting.fhir import bundle
from diagnosis.reporting.forms import MonthForm, PeriodForm
from diagnosis.reporting.models import Dhis2Mapping
from diagnosis.responses import refusal_as_message
from diagnosis.results import reclassified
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
        return data_values.response(data_values.count_month(site, form.cleaned_data["month"]))
    except Refused as refusal:
        return _overview(request, site, status=refusal.status)


@site_view(Role.ADMIN)
def dhis2_mapping(request: SiteRequest, site: Site) -> HttpResponse:
    saved = Dhis2Mapping.objects.filter(site=site).first()
    is_saving = request.method == "POST" and "import" not in request.POST
    imported = _imported(request) if "import" in request.POST else None
    shared, rows = imported or ({}, mapping.rows_of(saved))
    form = mapping.MappingForm(request.POST if is_saving else None, instance=saved, initial=shared)
    table = mapping.ElementForms(request.POST) if is_saving else mapping.ElementForms(initial=rows)
    if form.is_valid() and table.is_valid():
        mapping.save(site, request.user, form, table)
        messages.success(request, _("The mapping is saved."))
        return redirect("dhis2-mapping" if "more" in request.POST else "exports", site.code)
    context = {"site": site, "form": form, "rows": table, "saved": saved, "imported": imported}
    context["cells"] = cells(table, mapping.choices(site, table))
    return render(request, "reporting/exports/mapping.html", context)


@site_view(Role.ADMIN)
@require_safe
def mapping_file(request: SiteRequest, site: Site) -> HttpResponse:
    if not (saved := Dhis2Mapping.objects.filter(site=site).first()):
        return redirect("dhis2-mapping", site.code)
    return JsonResponse(
        mapping.as_file(saved),
        json_dumps_params={"indent": 2},
        headers={"Content-Disposition": 'attachment; filename="dhis2-mapping.json"'},
    )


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
            context["month"] = data_values.count_month(site, month_form.cleaned_data["month"])
        except Refused as refusal:
            context["refusal"] = refusal
    return render(request, "reporting/exports/overview.html", context, status=status)


def _imported(request: SiteRequest) -> tuple[dict[str, Any], list[dict[str, Any]]] | None:
    """What the uploaded file holds. It only fills in the form, for the admin to check and save."""
    file = request.FILES.get("file")
    with refusal_as_message(request):
        return mapping.from_file(file.read(mapping.MAX_FILE_BYTES + 1) if file else b"")
    return None
