"""The page that shows a pairing code, and the calls with which a phone pairs and checks codes."""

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

from diagnosis.api.inputs import AtSite, Body, find_site, person
from diagnosis.capture import checks, pairing
from labsite import addresses
from labsite.access import SiteRequest, site_view
from labsite.addresses import THIS_COMPUTER
from labsite.models import Site
from labsite.validators import validate_line

MOST_CHECKED = 200


class Acceptance(Body):
    secret = serializers.CharField(max_length=64)
    device = serializers.CharField(max_length=80, validators=[validate_line])


class HeldCodes(Body):
    # Taken as typed, so that one bad code gets its own answer and holds up no other slide.
    patient = serializers.JSONField()
    slide = serializers.JSONField()
    shown = serializers.BooleanField(required=False)


class CodesToCheck(AtSite):
    slides = serializers.ListField(child=HeldCodes(), max_length=MOST_CHECKED)


@site_view()
def offer(request: SiteRequest, site: Site) -> HttpResponse:
    address = _address_for_phones(request)
    context = {
        "site": site,
        "minutes": pairing.MINUTES,
        "unreachable": urlsplit(address).hostname in THIS_COMPUTER,
        "unencrypted": address.startswith("http:"),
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
    asked = CodesToCheck.read(request.data)
    site = find_site(request, asked["site"])
    return Response({"slides": checks.check(site, person(request), asked["slides"])})


def _address_for_phones(request: HttpRequest) -> str:
    """On the server's own screen the address is localhost, which means nothing to a phone."""
    address = settings.SMEARLAB_URL or request.build_absolute_uri("/").rstrip("/")
    if urlsplit(address).hostname not in THIS_COMPUTER:
        return address
    return served.url if (served := addresses.for_phones()) else address
