"""While `up --lan` serves HTTPS, other devices get nothing in the clear but the way to trust it."""

from ipaddress import ip_address
from urllib.parse import urlencode

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.request import split_domain_port
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _

from labsite import addresses
from labsite.https import certificates
from labsite.middleware import Handler

OPEN_IN_THE_CLEAR = ("trust", "trust-certificate", "set-language", "healthz")


def require_https(get_response: Handler) -> Handler:
    if not settings.SMEARLAB_HTTPS_PORT:
        raise MiddlewareNotUsed

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.is_secure():
            response = get_response(request)
            # Cookies ignore the port, so a browser would send them to the plain one too.
            for cookie in response.cookies.values():
                cookie["secure"] = True
            return response
        if is_from_this_computer(request):
            return get_response(request)
        if request.path in map(reverse, OPEN_IN_THE_CLEAR):
            request.COOKIES.pop(settings.SESSION_COOKIE_NAME, None)
            return get_response(request)
        if request.method in ("GET", "HEAD") and not request.path.startswith("/api/"):
            return redirect(f"{reverse('trust')}?{urlencode({'next': request.get_full_path()})}")
        # At 401 a client keeps its photos. At most other refusals it gives up on them.
        detail = _("Smearlab now needs HTTPS. Open %(page)s to set this device up for %(url)s.")
        links = {"page": request.build_absolute_uri(reverse("trust")), "url": secure_url(request)}
        body = {"code": "https_required", "detail": detail % links}
        return JsonResponse(body, status=401, headers={"WWW-Authenticate": "Bearer"})

    return middleware


def is_from_this_computer(request: HttpRequest) -> bool:
    is_near = ip_address(request.META["REMOTE_ADDR"]).is_loopback
    return is_near and host_of(request).strip("[]") in addresses.THIS_COMPUTER


def host_of(request: HttpRequest) -> str:
    return split_domain_port(request.get_host())[0]


def secure_url(request: HttpRequest) -> str:
    """Under the name that the device used, unless the certificate lacks it."""
    phones = addresses.for_phones()
    if phones and (is_from_this_computer(request) or not certificates.covers(host_of(request))):
        return phones.url
    return f"https://{host_of(request)}:{settings.SMEARLAB_HTTPS_PORT}"
