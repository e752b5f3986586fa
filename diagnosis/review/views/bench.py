"""The bench's page, and the JSON calls that its script makes."""

import json
from pathlib import Path
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe
from rest_framework import serializers

from diagnosis.exceptions import Refused
from diagnosis.models import Label, Reading, Rejection, Slide, Species, Stage
from diagnosis.responses import refusal_as_message, refusals_as_json
from diagnosis.results import signing
from diagnosis.review import labelling, leases, readings
from diagnosis.review.state import ReviewState
from diagnosis.review.views import bench_data, bench_text
from labsite.access import SiteRequest, site_view
from labsite.models import Site

Kind = Reading.Kind
# Readings that other packages start: the URL names of their list and of the page after signing.
ELSEWHERE: dict[str, tuple[str, str]] = {
    Kind.CROSS_CHECK: ("cross-checks", "cross-check-done"),
    Kind.PRACTICE: ("practice", "practice-score"),
    Kind.FIELD_CHECK: ("field-checks", "field-check-done"),
}
ANONYMOUS = (Kind.CROSS_CHECK, Kind.PRACTICE)
STATIC = Path(__file__).parents[1] / "static"
MODULES = sorted(path.relative_to(STATIC).as_posix() for path in STATIC.glob("review/bench/*.js"))


class Seen(serializers.Serializer):
    version = serializers.IntegerField()
    revision = serializers.IntegerField()


class Signature(Seen):
    gametocytes_seen = serializers.BooleanField(allow_null=True, default=None)
    reason = serializers.CharField(allow_blank=True, default="")


class Preliminary(Seen):
    told = serializers.CharField(allow_blank=True)


@site_view()
@require_safe
def page(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    reading = _reading(request, pk)
    readings.record_viewer(reading, request.user)
    confirms = readings.may_confirm(reading, request.user)
    urls = ("sheet", "act", "lease", "sign", "preliminary")
    context = {
        "site": site,
        "reading": reading,
        "slide": None if reading.kind in ANONYMOUS else reading.slide,
        "confirms": confirms,
        "is_amendment": reading.kind == Kind.FIRST and reading.slide.awaits_amendment,
        "modules": MODULES,
        "keys": bench_text.keys(),
        "names": Label.Name,
        "stages": Stage,
        "species": Species,
        "rejections": Rejection,
        "setup": {
            "reading": reading.pk,
            # Unsaved work is kept under this name, so it follows the slide into a new round.
            "outbox": f"{request.user.pk}:{reading.slide_id}:{reading.kind}",
            "confirms": confirms,
            "urls": {name: reverse(f"bench-{name}", args=[site.code, pk]) for name in urls},
            "limits": bench_data.LIMITS,
            "text": bench_text.text(),
            "sheet": bench_data.whole(ReviewState(reading)),
        },
    }
    return render(request, "review/bench/page.html", context)


@site_view()
@require_safe
def sheet(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    return JsonResponse(bench_data.whole(ReviewState(_reading(request, pk))))


@site_view()
@require_POST
@refusals_as_json
def act(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    reading = labelling.apply(_reading(request, pk), request.user, _body(request)).reading
    return JsonResponse(bench_data.state(ReviewState(reading)))


@site_view()
@require_POST
@refusals_as_json
def renew(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    """Keep the lease, and say whether the bench is still up to date."""
    with transaction.atomic():
        reading = readings.lock_for_writing(_reading(request, pk), request.user)
    return JsonResponse({"version": reading.version, "revision": reading.slide.revision})


@site_view()
@require_POST
@refusals_as_json
def sign(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    reading = _reading(request, pk)
    result = signing.sign(reading, request.user, **_parse(Signature, request))
    if result:
        url = reverse("result", args=[site.code, result.pk])
    elif reading.kind in ELSEWHERE:
        url = reverse(ELSEWHERE[reading.kind][1], args=[site.code, pk])
    else:
        url = reverse("slide", args=[site.code, reading.slide_id])
        state = Slide.objects.get(pk=reading.slide_id).state
        if state == Slide.State.THIRD:
            messages.warning(request, _("The two readings disagree, so a third reader decides."))
        else:
            messages.success(request, _("Your reading is signed."))
    return JsonResponse({"url": url})


@site_view()
@require_POST
@refusals_as_json
def send_preliminary(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    reading = _reading(request, pk)
    result = signing.send_preliminary(reading, request.user, **_parse(Preliminary, request))
    return JsonResponse({"url": reverse("result", args=[site.code, result.pk])})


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


def _body(request: SiteRequest) -> Any:
    try:
        return json.loads(request.body)
    except (ValueError, RecursionError) as error:
        raise Refused("invalid_request", _("The request could not be read.")) from error


def _parse(shape: type[serializers.Serializer], request: SiteRequest) -> dict[str, Any]:
    parsed = shape(data=_body(request))
    if not parsed.is_valid():
        raise Refused("invalid_request", _("The request could not be read."))
    return dict(parsed.validated_data)
