"""The bench's page. Its script reads and writes through the REST API."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from diagnosis.models import Label, Reading, Rejection, Slide
from diagnosis.responses import refusal_as_message
from diagnosis.review import leases, readings
from diagnosis.review.views import bench_text, client
from labsite.access import SiteRequest, site_view
from labsite.models import Site

Kind = Reading.Kind
# Readings that other packages start: the URL names of their list and of the page after signing.
ELSEWHERE: dict[str, tuple[str, str]] = {
    Kind.CROSS_CHECK: ("cross-checks", "cross-check-done"),
    Kind.PRACTICE: ("practice", "practice-score"),
    Kind.FIELD_CHECK: ("field-checks", "field-check-done"),
}
MODULES = client.MODULES + client.modules_in("review/bench")


@site_view()
@require_safe
def page(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    reading = _reading(request, pk)
    if not client.has_photos(reading) and "photos" not in request.GET:
        return redirect("eyepiece", site.code, pk)
    eyepiece = {"eyepiece": reverse("eyepiece", args=[site.code, pk])}
    urls = {} if reading.kind == Kind.FIELD_CHECK else eyepiece
    context = client.context(request, reading, text=bench_text.text(), urls=urls, shows_photos=True)
    context |= {
        "slide": None if reading.kind in Reading.ANONYMOUS else reading.slide,
        # These readers search the field itself, so it comes first and gets more room.
        "field_first": reading.kind in (Kind.FIELD_CHECK, Kind.PRACTICE),
        "modules": MODULES,
        "keys": bench_text.keys(),
        "names": Label.Name,
        "rejections": Rejection,
    }
    return render(request, "review/bench/page.html", context)


@site_view()
@require_safe
def done(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    """Send a reader on to whatever follows from a signed reading."""
    reading = _reading(request, pk)
    slide = reading.slide
    if not reading.finished_at:
        return redirect("bench", site.code, pk)
    if reading.kind in ELSEWHERE:
        return redirect(ELSEWHERE[reading.kind][1], site.code, pk)
    if slide.state == Slide.State.SIGNED:
        return redirect("result", site.code, slide.result_id)
    if slide.state == Slide.State.THIRD:
        messages.warning(request, _("The two readings disagree, so a third reader decides."))
    elif reading.finished_by == request.user:
        messages.success(request, _("Your reading is signed."))
    return redirect("slide", site.code, slide.pk)


@site_view()
@require_POST
def leave(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    reading = Reading.objects.visible_to(request.user).filter(site=site, pk=pk).first()
    if reading is None:  # Signed by someone else meanwhile, and now awaiting a blinded reader.
        get_object_or_404(Reading, site=site, pk=pk)
        return redirect("queue", site.code)
    if reading.kind in ELSEWHERE:
        return redirect(ELSEWHERE[reading.kind][0], site.code)
    if "hand_over" in request.POST:
        with refusal_as_message(request):
            readings.hand_over(reading, request.user)
            messages.success(request, _("The slide now awaits a reviewer."))
    leases.release(reading.slide, request.user)
    return redirect("queue", site.code)


def _reading(request: SiteRequest, pk: int) -> Reading:
    visible = Reading.objects.visible_to(request.user).select_related("site", "slide__site")
    return get_object_or_404(visible, site=request.site, pk=pk)
