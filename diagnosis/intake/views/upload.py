"""The page that uploads photos from a computer, and what its script calls."""

from typing import Any

from django.db import transaction
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from diagnosis.analysis import flags
from diagnosis.exceptions import Refused
from diagnosis.intake import photo_counts, photos
from diagnosis.intake.forms import UploadForm
from diagnosis.intake.register import register_slide
from diagnosis.intake.views.slides import find_slide
from diagnosis.models import Field
from diagnosis.responses import refusal_on_form, refusals_as_json
from diagnosis.vision.images import MAX_BYTES
from labsite.access import SiteRequest, site_view
from labsite.models import Site

MAX_WATCHED = 200


@site_view()
def page(request: SiteRequest, site: Site) -> HttpResponse:
    """Photos go one by one to `receive`. Posting the form registers a slide without any."""
    initial = {"patient": request.GET.get("patient", "")}
    if (pk := request.GET.get("slide", "")).isdecimal():
        slide = find_slide(request, int(pk[:18]), patient__identity__isnull=False)
        initial = {"patient": slide.patient.code, "slide": slide.code}
    form = UploadForm(request.POST or None, initial=initial)
    if form.is_valid():
        with refusal_on_form(form), transaction.atomic():
            given = form.cleaned_data
            slide = register_slide(site, given["patient"], given["slide"], request.user)
            return redirect("slide", site.code, slide.pk)
    text = {
        "waiting": _("Waiting to be sent"),
        "sending": _("Sending…"),
        "refused": _("Not uploaded"),
        "lost": _("The server did not confirm this photo. Send it again."),
        "signed_out": _("You were signed out. Sign in, then send this photo again."),
        "too_large": _("The file is over the limit of %(mb)d MB.") % {"mb": MAX_BYTES >> 20},
        "batch": _("Slide %(slide)s, patient %(patient)s"),
        "summary": _("Analysed: %(done)s of %(total)s. Need attention: %(trouble)s."),
    }
    context = {"site": site, "form": form, "text": text, "max_bytes": MAX_BYTES}
    return render(request, "intake/upload.html", context)


@site_view()
@require_POST
@refusals_as_json
def receive(request: SiteRequest, site: Site) -> HttpResponse:
    files = request.FILES.getlist("image")
    if len(files) != 1:
        raise Refused("one_image", _("Send one image in each request."))
    code = request.POST.get("slide", "")
    receipt = photos.receive(
        site,
        request.user,
        patient=request.POST.get("patient", ""),
        slide=code,
        data=files[0],
        film=request.POST.get("film", ""),
    )
    field = receipt.field
    body = _progress(site, field)
    body["slide_url"] = reverse("slide", args=[site.code, field.slide_id])
    if not receipt.created:
        place = {"number": field.number, "slide": field.slide.code}
        body["repeat"] = _("Already field %(number)d of slide %(slide)s: counted once.") % place
    return JsonResponse(body, status=201 if receipt.created else 200)


@site_view()
@require_safe
def progress(request: SiteRequest, site: Site) -> HttpResponse:
    ids = [pk[:18] for pk in request.GET.getlist("id")[:MAX_WATCHED] if pk.isdecimal()]
    fields = Field.objects.filter(site=site, pk__in=ids).select_related("analysis")
    return JsonResponse({"fields": [_progress(site, f) for f in fields.defer("analysis__cells")]})


def _progress(site: Site, field: Field) -> dict[str, Any]:
    body: dict[str, Any] = {
        "id": field.pk,
        "status": field.status,
        "label": field.get_status_display(),
        "detail": field.get_failure_display(),
        "flags": [],
        "retry_url": reverse("field-retry", args=[site.code, field.pk]),
    }
    if analysis := getattr(field, "analysis", None):
        body["detail"] = photo_counts.cells_in(field)
        body["flags"] = flags.describe(analysis.flags)
        body["preview_url"] = reverse("field-preview", args=[site.code, field.pk])
    return body
