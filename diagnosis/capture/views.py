"""The page that shows a pairing code, and the calls with which a device pairs and finds slides."""

from typing import Any
from urllib.parse import urlsplit

import segno
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from rest_framework import serializers
from rest_framework.decorators import api_view, authentication_classes, permission_classes, schema
from rest_framework.request import Request
from rest_framework.response import Response

from diagnosis.api.inputs import MAX_ID, AtSite, Body, find_site, person
from diagnosis.capture import checks, pairing, progress
from diagnosis.models.slides import MAX_SEARCH_LENGTH
from labsite import addresses
from labsite.access import SiteRequest, site_view
from labsite.addresses import THIS_COMPUTER
from labsite.models import Site
from labsite.validators import validate_line

MOST_CHECKED = 200


class Acceptance(Body):
    secret = serializers.CharField(max_length=64)
    device = serializers.CharField(max_length=80, validators=[validate_line])


def _id(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=MAX_ID, **options)


class HeldSlide(Body):
    id = _id(required=False)
    # Taken as read from a label, so that one bad code holds up no other slide.
    patient = serializers.JSONField(required=False)
    slide = serializers.JSONField(required=False)
    shown = serializers.BooleanField(required=False)


class SlidesToCheck(AtSite):
    slides = serializers.ListField(child=HeldSlide(), max_length=MOST_CHECKED)
    frames = serializers.ListField(child=_id(), max_length=MOST_CHECKED, default=list)
    pictures = serializers.ListField(
        child=serializers.CharField(max_length=40), max_length=MOST_CHECKED, default=list
    )


class Search(AtSite):
    search = serializers.CharField(max_length=MAX_SEARCH_LENGTH, allow_blank=True, default="")


@site_view()
def offer(request: SiteRequest, site: Site) -> HttpResponse:
    address = _address_for_phones(request)
    context = {
        "site": site,
        "minutes": pairing.MINUTES,
        "unreachable": urlsplit(address).hostname in THIS_COMPUTER,
        "unencrypted": address.startswith("http:"),
        "has_own_certificate": bool(settings.SMEARLAB_HTTPS_PORT),
    }
    if request.method == "POST":
        # After the #, the secret is sent to no server and reaches no log.
        path = f"{reverse('capture-app')}#pair={pairing.offer(site, request.user)}"
        if "here" in request.POST:
            return redirect(path)
        context["link"] = address + path
        context["qr_code"] = segno.make_qr(address + path).svg_data_uri(light="#fff", omitsize=True)
    return render(request, "capture/offer.html", context)


@api_view(["POST"])
@authentication_classes([])
@permission_classes([])
@schema(None)
def accept(request: Request) -> Response:
    return Response(pairing.accept(**Acceptance.read(request.data)), 201)


@api_view(["POST"])
@schema(None)
def check(request: Request) -> Response:
    """Changes nothing. It is a POST so that no code appears in an address or a log."""
    asked = SlidesToCheck.read(request.data)
    site, user = find_site(request, asked["site"]), person(request)
    shown = next((each for each in asked["slides"] if each.get("shown")), None)
    answers = []
    found = checks.find(site, user, asked["slides"])
    for held, (state, slide) in zip(asked["slides"], found, strict=True):
        answer: dict[str, Any] = {"state": state}
        if slide:
            codes = {"slide": slide.code, "patient": slide.patient.code}
            answer |= {"id": slide.pk, "round": slide.round, **codes}
        if slide and held is shown:
            answer |= progress.of_slide(slide, user, asked["frames"], asked["pictures"])
        answers.append(answer)
    return Response({"slides": answers})


@api_view(["POST"])
@schema(None)
def waiting(request: Request) -> Response:
    asked = Search.read(request.data)
    site = find_site(request, asked["site"])
    return Response({"slides": checks.waiting(site, person(request), asked["search"])})


def _address_for_phones(request: HttpRequest) -> str:
    """On the server's own screen the address is localhost, which means nothing to a phone."""
    address = settings.SMEARLAB_URL or request.build_absolute_uri("/").rstrip("/")
    if urlsplit(address).hostname not in THIS_COMPUTER:
        return address
    return served.url if (served := addresses.for_phones()) else address
