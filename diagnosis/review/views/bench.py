"""The bench's page. Its script reads and writes through the REST API."""

from pathlib import Path
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from diagnosis import films
from diagnosis.analysis import crops
from diagnosis.models import Label, Reading, Rejection, Slide, Species, Stage
from diagnosis.responses import refusal_as_message
from diagnosis.review import label_actions, leases, readings
from diagnosis.review.totals import Totals
from diagnosis.review.views import bench_text
from labsite.access import SiteRequest, site_view
from labsite.models import Site

Kind = Reading.Kind
# Readings that other packages start: the URL names of their list and of the page after signing.
ELSEWHERE: dict[str, tuple[str, str]] = {
    Kind.CROSS_CHECK: ("cross-checks", "cross-check-done"),
    Kind.PRACTICE: ("practice", "practice-score"),
    Kind.FIELD_CHECK: ("field-checks", "field-check-done"),
}
STATIC = Path(__file__).parents[1] / "static"
MODULES = sorted(path.relative_to(STATIC).as_posix() for path in STATIC.glob("review/bench/*.js"))
LIMITS = {
    "singles": label_actions.SINGLES_BEFORE_MANY,
    "minSide": label_actions.MIN_BOX_SIDE,
    "tileSide": crops.SIDE,
    "tileContext": crops.CONTEXT,
    "tileColumns": crops.COLUMNS,
}


@site_view()
@require_safe
def page(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    reading = _reading(request, pk)
    if not _has_photos(reading) and "photos" not in request.GET:
        return redirect("eyepiece", site.code, pk)
    confirms = readings.may_confirm(reading, request.user)
    conditions = Totals(reading, []).conditions
    context = {
        "site": site,
        "reading": reading,
        "slide": None if reading.kind in Reading.ANONYMOUS else reading.slide,
        "confirms": confirms,
        "is_amendment": reading.kind == Kind.FIRST and reading.slide.awaits_amendment,
        "minimum_fields": conditions.minimum_fields,
        "is_field_check": reading.kind == Kind.FIELD_CHECK,
        # These readers search the field itself, so it comes first and gets more room.
        "field_first": reading.kind in (Kind.FIELD_CHECK, Kind.PRACTICE),
        "modules": MODULES,
        "keys": bench_text.keys(),
        "names": Label.Name,
        "stages": Stage,
        "species": Species,
        "rejections": Rejection,
        "setup": {
            "reading": reading.pk,
            "kind": reading.kind,
            "user": str(request.user),
            # Unsaved work is kept under this name, so it follows the slide into a new round.
            "outbox": _outbox_name(request, reading),
            "confirms": confirms,
            "diagnostic": reading.is_diagnostic,
            "urls": _urls(site, reading),
            "limits": LIMITS,
            "films": {
                name: {
                    "labels": film.labels,
                    "parasite": _(film.parasite_text),
                    "rule": film.stopping_rule(conditions),
                }
                for name, film in films.FILMS.items()
            },
            "text": bench_text.text(),
            "names": bench_text.names(),
        },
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


def _has_photos(reading: Reading) -> bool:
    if reading.field_ids is None:
        return reading.slide.fields.exists()
    return bool(reading.field_ids)


def _outbox_name(request: SiteRequest, reading: Reading) -> str:
    subject = f"r{reading.pk}" if reading.kind in ELSEWHERE else reading.slide_id
    return f"{request.user.pk}:{subject}:{reading.kind}"


def _urls(site: Site, reading: Reading) -> dict[str, Any]:
    """Return the script's addresses. Where the id is 0, the script fills it in."""
    urls = {
        "review": reverse("api-review-detail", args=[reading.pk]),
        "done": reverse("bench-done", args=[site.code, reading.pk]),
        "field": reverse("api-field-detail", args=[0]),
        "bench": reverse("bench", args=[site.code, 0]),
        "result": reverse("result", args=[site.code, 0]),
    }
    for name in ("photo", "preview", "tiles"):
        urls[name] = reverse(f"field-{name}", args=[site.code, 0])
    if reading.kind != Kind.FIELD_CHECK:
        urls["eyepiece"] = reverse("eyepiece", args=[site.code, reading.pk])
    if reading.kind == Kind.FIRST:
        urls["slide"] = reverse("api-slide-detail", args=[reading.slide_id])
    return urls
