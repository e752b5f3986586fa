from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from diagnosis.exceptions import Refused
from diagnosis.history import export, selection, wording
from diagnosis.history.forms import TrailFilter
from diagnosis.models import Slide
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site

PAGE_SIZE = 50


@site_view(Role.ADMIN)
@require_safe
def trail(request: SiteRequest, site: Site) -> HttpResponse:
    form = TrailFilter(request.GET)
    # Paged by id, because counting a long trail is slow.
    page = list(form.entries(site, request.user)[: PAGE_SIZE + 1])
    context = {
        "site": site,
        "form": form,
        "events": wording.describe(page[:PAGE_SIZE]),
        "older_than": page[PAGE_SIZE - 1].pk if len(page) > PAGE_SIZE else None,
        "hides_some": site.second_reader or bool(selection.blind_slides(site, request.user)),
    }
    return render(request, "history/trail.html", context)


@site_view(Role.ADMIN)
@require_safe
def trail_csv(request: SiteRequest, site: Site) -> HttpResponse:
    form = TrailFilter(request.GET)
    if form.is_valid():
        try:
            return export.as_csv(form.entries(site, request.user), site, request.user)
        except Refused as refusal:
            messages.error(request, refusal.message)
    return redirect(reverse("site-audit", args=[site.code], query=request.GET))


@site_view()
@require_safe
def slide_history(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    slides = Slide.objects.visible_to(request.user).select_related("site", "patient__identity")
    slide = get_object_or_404(slides, site=site, pk=pk)
    try:
        entries = list(selection.of_slide(slide, request.user))
    except Refused as refusal:
        messages.error(request, refusal.message)
        return redirect("slide", site.code, slide.pk)
    context = {
        "site": site,
        "slide": slide,
        "events": wording.merge_repeats(wording.describe(entries)),
        "hides_some": site.second_reader
        and slide.state == Slide.State.OPEN
        and not slide.result_id,
    }
    return render(request, "history/slide.html", context)
