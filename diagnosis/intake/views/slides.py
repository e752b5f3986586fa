"""The list of slides, a slide's page, and the form for its details."""

from typing import Any

from django.contrib import messages
from django.db import transaction
from django.db.models import BooleanField, ExpressionWrapper, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from diagnosis import lifecycle
from diagnosis.intake import contact_sheet, details, photo_counts, requests
from diagnosis.intake.forms import DetailsForm, SlideFilter
from diagnosis.models import Note, Outcome, Reading, Result, Slide
from diagnosis.models.slides import blinded
from diagnosis.patients import consistency
from diagnosis.patients.details import update_patient
from diagnosis.responses import refusal_on_form
from diagnosis.results import wording
from diagnosis.review import queue
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site, User
from labsite.paging import IdsFirst

PAGE_SIZE = 50
CORRECTIONS = (Note.Kind.MOVED, Note.Kind.WITHDRAWN, Note.Kind.VOIDED)


def find_slide(request: SiteRequest, pk: int, **conditions: Any) -> Slide:
    """The site's slide, or 404. A cross-checker cannot open the slide that they are checking."""
    slides = Slide.objects.visible_to(request.user).select_related("patient__identity", "site")
    return get_object_or_404(slides, site=request.site, pk=pk, **conditions)


@site_view()
@require_safe
def index(request: SiteRequest, site: Site) -> HttpResponse:
    form = SlideFilter(request.GET)
    hidden = blinded(request.user)
    signed = Q(result__site=site) & ~hidden
    conditions = {
        "": ~Q(state=Slide.State.IMPORTED),
        "imported": Q(state=Slide.State.IMPORTED),
        "queued": Q(state__in=Slide.QUEUED),
        "urgent": signed & Q(result__urgent=True),
        **{outcome: signed & Q(result__outcome=outcome) for outcome in Outcome.values},
    }
    slides = Slide.objects.visible_to(request.user).filter(
        conditions[form.chosen("show")], site=site
    )
    if form.chosen("q"):
        slides = slides.search(form.chosen("q"), request.user)
    listed = (
        Slide.objects.annotate(is_blinded=ExpressionWrapper(hidden, BooleanField()))
        .filter(conditions[form.chosen("show")])
        .select_related("patient__identity", "result")
        .defer("result__snapshot")
    )
    paginator = IdsFirst(slides.order_by("-created_at", "-pk"), listed, PAGE_SIZE)
    shown = paginator.get_page(request.GET.get("page"))
    rows = [
        (slide, wording.summary(slide.result) if slide.result and not slide.is_blinded else None)
        for slide in shown
    ]
    context = {"site": site, "form": form, "page": shown, "rows": rows}
    return render(request, "intake/slides/index.html", context, status=400 if form.errors else 200)


@site_view()
@require_safe
def detail(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    slide, user = find_slide(request, pk), request.user
    is_blinded = slide.is_blinded_for(user)
    fields = list(slide.fields.select_related("analysis").defer("analysis__cells"))
    rejections = {} if is_blinded else contact_sheet.rejections(slide, fields)
    results = Result.objects.visible_to(user).filter(slide=slide)
    signed_readings = Reading.objects.visible_to(user).filter(
        slide=slide, round=slide.round, kind__in=Reading.DIAGNOSTIC, finding__isnull=False
    )
    identity = getattr(slide.patient, "identity", None)
    context = {
        "site": site,
        "slide": slide,
        "age": identity.age_on(timezone.localdate(slide.taken_at)) if identity else "",
        "sheet": contact_sheet.of(fields, rejections, show_all=request.GET.get("photos") == "all"),
        "totals": photo_counts.progress(site, [f for f in fields if f.pk not in rejections]),
        "results": [wording.summary(result) for result in results.order_by("-version")],
        "readings": signed_readings.select_related("finished_by").order_by("pk"),
        "notes": slide.notes.filter(kind__in=CORRECTIONS).select_related("author"),
        "is_blinded": is_blinded,
        "can": lifecycle.offered(slide, user),
        "is_reviewer": request.role in Role.REVIEWER.and_above(),
        "can_open": slide.state == Slide.State.OPEN
        or queue.entries(site, user).filter(Q(for_me=True), pk=pk).exists(),
    }
    return render(request, "intake/slides/detail.html", context)


@site_view()
def edit(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    slide = find_slide(request, pk)
    if slide.patient.is_erased:
        messages.error(request, _("This patient's details were erased."))
        return redirect("slide", site.code, pk)
    form = DetailsForm(slide, request.POST or None, is_blinded=slide.is_blinded_for(request.user))
    context: dict[str, Any] = {"site": site, "slide": slide, "form": form}
    if form.is_valid():
        with refusal_on_form(form):
            try:
                _save_details(slide, request.user, form)
            except requests.NeedsConfirmation as question:
                form.add_error("collected_at", question.message)
                context["is_asked"] = True
            else:
                messages.success(request, _("The details were saved."))
                return redirect("slide", site.code, pk)
    return render(request, "intake/slides/edit.html", context)


@transaction.atomic
def _save_details(slide: Slide, user: User, form: DetailsForm) -> None:
    """The patient's details and the slide's are checked against each other once both are set."""
    of_patient, of_slide = form.patient_values(), form.slide_values()
    if of_patient:
        update_patient(slide.patient, user, editing=slide, **of_patient)
    reason = form.cleaned_data.get("reason", "")
    slide = details.update_slide(slide, user, reason=reason, **of_slide)
    if of_patient.keys() - {"name"}:
        consistency.check_slide(slide, slide.patient.identity)
    confirmed = [requests.OLD_SAMPLE] if form.cleaned_data["is_old"] else []
    requests.ask_if_old(of_slide.get("collected_at"), slide.created_at, confirmed)
