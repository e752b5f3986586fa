"""The "New request" form, the patients that it suggests, and a slide's label."""

import secrets
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from diagnosis import codes
from diagnosis.intake import labels, requests
from diagnosis.intake.forms import NewRequestForm
from diagnosis.intake.views.slides import find_slide
from diagnosis.models import PatientIdentity, Slide
from diagnosis.patients import search
from diagnosis.responses import refusal_as_message, refusal_on_form
from diagnosis.results import direct, wording
from diagnosis.review import readings
from labsite.access import SiteRequest, site_view
from labsite.models import Site

MOST_SUGGESTED = 5
SHORTEST_NAME = 3
# Kept in the session: whether this person prints labels, and the slide that they last saved.
PRINTS, SAVED = "prints_labels", "saved_request"


@site_view()
def new(request: SiteRequest, site: Site) -> HttpResponse:
    if request.method != "POST":
        return _empty_form(request, site)
    data = request.POST.copy()
    confirmed = set(data.getlist("confirmed")) & set(requests.QUESTIONS)
    if "use" in data:  # The answer to "which patient?". It is empty for a new one.
        data["patient"] = data["picked"] = data.get("use", "")
        confirmed.add("other_details" if data["use"] else "likely_duplicate")
    # A card's bar code, scanned where the name goes, chooses its patient and saves nothing.
    if scanned := requests.patient_with_code(site, data.get("name", "")):
        data["patient"] = data["picked"] = scanned.code
        data["name"] = scanned.name
    form = NewRequestForm(data)
    context: dict[str, Any] = {"site": site, "form": form, "then": data.get("then", "next")}
    if form.is_valid() and not scanned:
        with refusal_on_form(form):
            try:
                values = form.request_values()
                values["rapid_test_alone"] = context["then"] == "rapid_test"
                slide, _is_new = requests.create(site, request.user, confirmed=confirmed, **values)
                request.session[PRINTS] = form.cleaned_data["print_label"]
                return _go_on(request, slide, context["then"])
            except requests.NeedsConfirmation as question:
                context |= {
                    "question": question,
                    "patients": _with_ages(question.patients),
                    "yes": question.answer(_("Register another slide")),
                    "confirmed": sorted(confirmed),
                }
    return render(request, "intake/requests/new.html", context)


@site_view()
@require_POST
def rapid_test(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    """Issue the rapid test of a request that was saved first."""
    slide = find_slide(request, pk)
    with refusal_as_message(request):
        if not slide.is_rapid_test:  # The button may be pressed twice.
            direct.issue_rapid_test(slide, request.user)
    return redirect("slide", site.code, pk)


@site_view()
@require_safe
def suggestions(request: SiteRequest, site: Site) -> HttpResponse:
    """A fragment with the patient who has the typed code, or those with the typed name."""
    code, name = request.GET.get("patient", "").strip(), request.GET.get("name", "").strip()
    found = search.find(site, request.user)
    known = found.filter(code_key=codes.key(code)).first() if code.isprintable() else None
    patients = [known] if known else []
    if not known and len(name) >= SHORTEST_NAME:
        patients = list(search.find(site, request.user, name)[:MOST_SUGGESTED])
    context = {"known": known, "patients": _with_ages(patients)}
    return render(request, "intake/requests/suggestions.html", context)


@site_view()
@require_safe
def label(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    slide = find_slide(request, pk, patient__identity__isnull=False)
    if slide.is_void:
        return redirect("slide", site.code, pk)
    context = {"site": site, "slide": slide, **labels.face(slide)}
    return render(request, "intake/slides/label.html", context)


def _empty_form(request: SiteRequest, site: Site) -> HttpResponse:
    prints = request.session.get(PRINTS, False)
    initial = {"key": secrets.token_hex(16), "print_label": prints, "case": request.GET.get("case")}
    if (pk := request.GET.get("patient", "")).isdecimal() and (
        identity := PatientIdentity.objects.filter(site=site, patient=int(pk[:18])).first()
    ):
        initial |= {"patient": identity.code, "name": identity.name, "sex": identity.sex}
        initial["picked"] = identity.code
    context: dict[str, Any] = {
        "site": site,
        "form": NewRequestForm(initial=initial),
        "then": "next",
    }
    slides = Slide.objects.filter(site=site, patient__identity__isnull=False)
    if slide := slides.filter(pk=request.session.pop(SAVED, 0)).first():
        context |= {"slide": slide, "prints": prints, **labels.face(slide)}
        if slide.is_rapid_test and slide.result:
            context["issued"] = wording.summary(slide.result)
    return render(request, "intake/requests/new.html", context)


def _go_on(request: SiteRequest, slide: Slide, then: str) -> HttpResponse:
    code = request.site.code
    if then == "scan":
        return redirect("slide-scan", code, slide.pk)
    if then == "read":
        with refusal_as_message(request):
            return redirect("eyepiece", code, readings.open_slide(slide, request.user).pk)
    request.session[SAVED] = slide.pk
    return redirect("new-request", code)


def _with_ages(patients: Any) -> list[tuple[PatientIdentity, str]]:
    return [(identity, identity.age_on(timezone.localdate())) for identity in patients]
