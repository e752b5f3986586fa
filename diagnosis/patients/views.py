"""The patient list, a patient's page, reminders and erasure."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Max
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from diagnosis.exceptions import Refused
from diagnosis.films import THIN
from diagnosis.forms import SearchForm
from diagnosis.models import Field, Patient, PatientIdentity, Slide
from diagnosis.patients import erasure, history, reminders, search
from diagnosis.patients.details import update_patient
from diagnosis.patients.forms import EraseForm, PatientForm
from diagnosis.patients.models import Dismissal
from diagnosis.responses import refusal_on_form
from diagnosis.results import wording
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site
from labsite.paging import IdsFirst

PAGE_SIZE = 50


class PatientSearch(SearchForm):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.fields["q"].label = _("Patient code, name or slide code")


@site_view()
@require_safe
def patient_list(request: SiteRequest, site: Site) -> HttpResponse:
    form = PatientSearch(request.GET)
    found = search.find(site, request.user, form.chosen("q"))
    page = IdsFirst(found, PatientIdentity.objects.all(), PAGE_SIZE).get_page(
        request.GET.get("page")
    )
    slides = Slide.objects.clinical().filter(patient__in=[each.patient_id for each in page])
    tallies = slides.values("patient").annotate(count=Count("pk"), last=Max(reminders.TAKEN_AT))
    by_patient = {tally["patient"]: tally for tally in tallies}
    today = timezone.localdate()
    rows = [
        {"identity": each, "age": each.age_on(today), "slides": by_patient.get(each.patient_id)}
        for each in page
    ]
    context = {"site": site, "form": form, "page": page, "rows": rows}
    return render(request, "patients/list.html", context, status=400 if form.errors else 200)


@site_view()
@require_safe
def patient(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    found = get_object_or_404(Patient.objects.select_related("identity"), site=site, pk=pk)
    entries = history.entries(found, request.user)
    latest = history.latest_in_illness(entries)
    context = {
        "site": site,
        "patient": found,
        "latest": latest,
        "may_be_failing": history.may_be_failing(latest, timezone.localdate()),
        "is_follow_up": history.is_ill(entries, timezone.localdate()),
        "urgent_per_ul": round(site.urgent_percent / 100 * THIN.assumed_per_ul),
        "age": "" if found.is_erased else found.identity.age_on(timezone.localdate()),
        "rows": [_row(entry) for entry in reversed(entries)],
        "points": history.points(entries),
        "reminders": reminders.pending(site, request.user, found),
        "reasons": Dismissal.Reason.choices,
        "may_erase": request.role == Role.ADMIN and not found.is_erased,
    }
    return render(request, "patients/patient.html", context)


@site_view()
def edit(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    found = get_object_or_404(Patient.objects.select_related("identity"), site=site, pk=pk)
    if found.is_erased:
        return redirect("patient", site.code, pk)
    form = PatientForm(found.identity, timezone.localdate(), request.POST or None)
    if form.is_valid():
        with refusal_on_form(form):
            update_patient(found, request.user, **form.patient_values())
            messages.success(request, _("The details were saved."))
            return redirect("patient", site.code, pk)
    context = {"site": site, "patient": found, "form": form, "has_result": found.results.exists()}
    return render(request, "patients/edit.html", context)


@site_view(Role.ADMIN)
def erase(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    found = get_object_or_404(Patient.objects.select_related("identity"), site=site, pk=pk)
    if found.is_erased:
        return redirect("patient", site.code, pk)
    form = EraseForm(found.identity, request.POST if request.method == "POST" else None)
    if form.is_valid():
        if erasure.erase(found, request.user):
            messages.success(request, _("The patient is erased."))
        else:
            messages.info(request, _("The patient is erased. The last files will follow shortly."))
        return redirect("patient", site.code, pk)
    context = {
        "site": site,
        "patient": found,
        "form": form,
        "slides": found.slides.count(),
        "unsigned": found.slides.filter(state__in=Slide.QUEUED).count(),
        "photos": Field.objects.filter(slide__patient=found).count(),
    }
    return render(request, "patients/erase.html", context)


@site_view()
@require_safe
def repeat_list(request: SiteRequest, site: Site) -> HttpResponse:
    pending = reminders.pending(site, request.user)
    page = Paginator(sorted(pending, key=lambda each: not each.is_follow_up), PAGE_SIZE)
    context = {"site": site, "page": page.get_page(request.GET.get("page"))}
    return render(request, "patients/repeats.html", context)


@site_view()
@require_safe
def repeat_notice(request: SiteRequest, site: Site) -> HttpResponse:
    """A fragment for other pages, empty while no repeat is due."""
    due = len(reminders.due(site, request.user))
    return render(request, "patients/repeat_notice.html", {"site": site, "due": due})


@site_view()
@require_POST
def dismiss_repeat(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    slide = get_object_or_404(Slide, site=site, pk=pk)
    try:
        reminders.dismiss(slide, request.user, request.POST.get("reason", ""))
    except Refused as refusal:
        messages.error(request, refusal.message)
    else:
        messages.success(request, _("The reminder is dismissed."))
    return redirect("patient", site.code, slide.patient_id)


def _row(entry: history.Entry) -> dict[str, Any]:
    if entry.result is None:
        return {"entry": entry}
    finding = entry.result.finding
    return {
        "entry": entry,
        "tone": wording.tone(finding),
        "headline": wording.headline(finding),
        "species": wording.species(entry.result.species),
        "brief": wording.brief(finding),
        "cautions": wording.cautions(finding, entry.result.snapshot),
    }
