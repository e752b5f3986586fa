from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST, require_safe

from diagnosis.models import Slide
from diagnosis.responses import refusal_as_message
from diagnosis.review import leases, queue, readings
from diagnosis.review.forms import QueueFilter
from labsite.access import SiteRequest, site_view
from labsite.models import Site

PAGE_SIZE = 50
NOTHING_NEXT = {
    "available": "",
    "all_done": _("All done: no slide is waiting."),
    "with_others": _("Nothing for you now: others are on the rest."),
    "analysing": _("Nothing is ready yet: the photos are being analysed."),
    "for_others": _("Nothing for you now: the rest need another reviewer."),
}


@site_view()
@require_safe
def page(request: SiteRequest, site: Site) -> HttpResponse:
    form = QueueFilter(request.GET)
    conditions = {
        "": Q(),
        "mine": Q(for_me=True) & leases.free_for(request.user),
        "high": Q(suspected_high=True),
        "trouble": Q(fields_failed__gt=0) | Q(fields_flagged__gt=0),
        "readers": ~Q(state=Slide.State.OPEN),
        "amendments": Q(result__isnull=False),
    }
    slides = queue.entries(site, request.user).filter(conditions[form.chosen("show")])
    if form.chosen("q"):
        slides = slides.search(form.chosen("q"), request.user)
    slides = slides.prefetch_related("patient__identity", "lease_holder")
    shown = Paginator(slides, PAGE_SIZE).get_page(request.GET.get("page"))
    availability = queue.availability(site, request.user)
    context = {
        "site": site,
        "form": form,
        "page": shown,
        "rows": [(slide, queue.reasons(slide, site)) for slide in shown],
        "availability": availability,
        "availability_text": NOTHING_NEXT[availability],
        "is_analysing": any(slide.fields_waiting for slide in shown),
        "is_new": not Slide.objects.filter(site=site).exists(),
    }
    return render(request, "review/queue.html", context)


@site_view()
@require_POST
def take_next(request: SiteRequest, site: Site) -> HttpResponse:
    skip = request.POST.get("skip", "")
    reading = queue.take_next(site, request.user, skip=int(skip[:18]) if skip.isdecimal() else None)
    if reading:
        return redirect("bench", site.code, reading.pk)
    if queue.availability(site, request.user) == "available":
        messages.info(request, _("No other slide is ready for you."))
    return redirect("queue", site.code)


@site_view()
@require_POST
def open_slide(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    slide = get_object_or_404(Slide, site=site, pk=pk)
    with refusal_as_message(request):
        reading = readings.open_slide(slide, request.user)
        at_eyepiece = "eyepiece" in request.POST or "manual" in request.POST
        response = redirect("eyepiece" if at_eyepiece else "bench", site.code, reading.pk)
        if "manual" in request.POST:
            response["Location"] += "#thin"
        return response
    return redirect("slide", site.code, pk)
