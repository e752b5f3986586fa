"""A slide's scan page, which also takes its photos and videos."""

from django.contrib import messages
from django.db.models import Q
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from diagnosis import demo
from diagnosis.capture import checks, pairing, words
from diagnosis.intake.views.slides import find_slide
from diagnosis.models import Slide
from diagnosis.responses import refusal_as_message
from diagnosis.results.views.eyepiece import pad_context
from diagnosis.review import queue, readings
from labsite.access import SignedInRequest, SiteRequest, site_view
from labsite.models import Site

# Kept in the session: whether this person has the tally beside their scans.
TALLY = "tally_beside_scan"


@site_view()
def page(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    slide = find_slide(request, pk)
    if not checks.takes_photos(slide):
        messages.error(request, _("This slide takes no more pictures."))
        return redirect("slide", site.code, pk)
    if request.method == "POST":
        request.session[TALLY] = "tally" in request.POST
        return redirect("slide-scan", site.code, pk)
    setup = {
        "sender": pairing.sender(site, request.user),
        "slide": {"serverId": slide.pk, "slide": slide.code},
        # The queue chose this slide, so the last one is most likely still on the stage.
        "asksFirst": "next" in request.GET,
        "drawnFilm": reverse("drawn-film", args=[site.code, pk]) if site.is_demo else "",
        "startsDrawn": site.is_demo and "drawn" in request.GET,
    }
    can_open = queue.entries(site, request.user).filter(Q(for_me=True), pk=pk).exists()
    context = {"site": site, "slide": slide, "scan_setup": setup, "can_open": can_open}
    if can_open and request.session.get(TALLY):
        with refusal_as_message(request):
            context |= pad_context(request, readings.open_slide(slide, request.user), is_scan=True)
    return render(request, "capture/scan.html", context | words.context())


def short_address(request: SignedInRequest, pk: int) -> HttpResponse:
    slide = get_object_or_404(Slide.objects.visible_to(request.user), pk=pk)
    return redirect("slide-scan", slide.site.code, pk)


@site_view()
@require_safe
def drawn_film(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    """Send the film that the demo's simulated stage moves over."""
    slide = find_slide(request, pk)
    if not site.is_demo:
        raise Http404
    return HttpResponse(demo.drawn_film(slide), content_type="image/jpeg")
