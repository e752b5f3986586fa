"""The page that shows a pairing code, and the phone's answer to it."""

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

from diagnosis.api.inputs import Body
from diagnosis.capture import pairing
from labsite import home
from labsite.access import SiteRequest, site_view
from labsite.models import Site

THIS_COMPUTER = ("localhost", "127.0.0.1", "::1")


class Acceptance(Body):
    secret = serializers.CharField(max_length=64)
    device = serializers.CharField(max_length=80)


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


def _address_for_phones(request: HttpRequest) -> str:
    """On the server's own screen the address is localhost, which means nothing to a phone."""
    address = settings.SMEARLAB_URL or request.build_absolute_uri("/").rstrip("/")
    if urlsplit(address).hostname not in THIS_COMPUTER:
        return address
    served = home.last_address(settings.SMEARLAB_HOME)
    return address if urlsplit(served).hostname in THIS_COMPUTER else served
