"""One result as a page and as a PDF, and starting or calling off its amendment."""

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from diagnosis import lifecycle
from diagnosis.analysis import crops
from diagnosis.exceptions import Refused
from diagnosis.models import Field, Result, Slide
from diagnosis.responses import refusal_as_message
from diagnosis.results import amendments, report, versions, wording
from diagnosis.results.pdf import render as pdf
from diagnosis.vision import images
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site


@site_view(Role.CLINICIAN)
@require_safe
def detail(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    result = get_object_or_404(
        Result.objects.released_to(request.user).for_printing(), site=site, pk=pk
    )
    standing = versions.standing(result.slide)
    context = {
        "site": site,
        "result": result,
        "slide": result.slide,
        "report": report.describe(result),
        "examples": [wording.example_caption(each) for each in result.snapshot["examples"]],
        "other_version": None if standing == result else standing,
        "can": lifecycle.offered(result.slide, request.user),
        "is_staff": request.role in Role.MICROSCOPIST.and_above(),
        "is_reviewer": request.role in Role.REVIEWER.and_above(),
    }
    return render(request, "results/result.html", context)


@site_view(Role.CLINICIAN)
@require_safe
def example(request: SiteRequest, site: Site, pk: int, index: int) -> HttpResponse:
    result = get_object_or_404(Result.objects.released_to(request.user), site=site, pk=pk)
    if index >= len(result.snapshot["examples"]):
        raise Http404
    cell = result.snapshot["examples"][index]
    field = get_object_or_404(Field, site=site, pk=cell["field"])
    return HttpResponse(images.encode(crops.cut(field, cell["box"])), content_type="image/jpeg")


@site_view(Role.CLINICIAN)
@require_safe
def result_pdf(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    result = get_object_or_404(Result.objects.released_to(request.user), site=site, pk=pk)
    return pdf.response(result)


@site_view(Role.REVIEWER)
@require_POST
def amend(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    slide = get_object_or_404(Slide, site=site, pk=pk)
    with refusal_as_message(request):
        return redirect("bench", site.code, amendments.reopen(slide, request.user).pk)
    return redirect("slide", site.code, pk)


@site_view(Role.REVIEWER)
@require_POST
def call_off(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    slide = get_object_or_404(Slide, site=site, pk=pk)
    try:
        amendments.call_off(
            slide, request.user, discard_parasites="discard_parasites" in request.POST
        )
    except Refused as refusal:
        if refusal.code == "parasites_found":
            context = {"site": site, "slide": slide, "warning": refusal.message}
            return render(request, "results/call_off.html", context)
        messages.error(request, refusal.message)
    return redirect("slide", site.code, pk)
