"""The queue of field checks. The checking itself is done at the bench."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from continual import field_checks
from diagnosis.models import Reading, Slide
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site


@site_view(Role.REVIEWER)
@require_safe
def queue(request: SiteRequest, site: Site) -> HttpResponse:
    context = {"site": site, "available": field_checks.available(site, request.user).count()}
    return render(request, "continual/checks.html", context)


@site_view(Role.REVIEWER)
@require_safe
def offer(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    """Render the offer of a check on the page of the slide's result."""
    slide = get_object_or_404(Slide, site=site, pk=pk)
    offered = field_checks.available(site, request.user).filter(field__slide=slide).exists()
    return render(request, "continual/offer.html", {"site": site, "pk": pk, "offered": offered})


@site_view(Role.REVIEWER)
@require_POST
def open_next(request: SiteRequest, site: Site, pk: int | None = None) -> HttpResponse:
    slide_id = None if pk is None else get_object_or_404(Slide, site=site, pk=pk).pk
    if reading := field_checks.open_next(site, request.user, slide_id):
        return redirect("bench", site.code, reading.pk)
    messages.info(request, _("No field waits for you."))
    return redirect("field-checks", site.code)


@site_view(Role.REVIEWER)
@require_safe
def done(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    own = Reading.objects.filter(site=site, reader=request.user, finding__isnull=False)
    slide = get_object_or_404(own, pk=pk, kind=Reading.Kind.FIELD_CHECK).slide
    if slide.awaits_amendment:
        messages.warning(
            request,
            _("What you found differs from the signed result. The slide is reopened to amend it."),
        )
        return redirect("slide", site.code, slide.pk)
    messages.success(request, _("The field check is saved."))
    return redirect("field-checks", site.code)
