"""The page that gets a device to trust the lab's certificate authority."""

import segno
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from labsite import addresses
from labsite.https import certificates
from labsite.https.middleware import is_from_this_computer, secure_url


@login_not_required
@require_safe
def trust(request: HttpRequest) -> HttpResponse:
    _require_own_https()
    path, url = request.GET.get("next", ""), secure_url(request)
    is_own_path = path.startswith("/") and url_has_allowed_host_and_scheme(path, None)
    name, fingerprint = certificates.describe_authority()
    context = {
        "secure_url": url + (path if is_own_path else "/"),
        "fingerprint": fingerprint,
        "name": name,
        "guides": _guides(name),
        # Whoever reads the page here, or over HTTPS, is showing it to a phone.
        "is_for_another": request.is_secure() or is_from_this_computer(request),
    }
    if context["is_for_another"] and (phones := addresses.for_phones()):
        qr_code = segno.make_qr(phones.trust_url).svg_data_uri(light="#fff", omitsize=True)
        context |= {"link": phones.trust_url, "qr_code": qr_code}
    response = render(request, "labsite/trust.html", context)
    # django-csp's way to widen one response's policy: the page tries the HTTPS address.
    response._csp_update = {"connect-src": ["'self'", url]}  # type: ignore[attr-defined]
    return response


@login_not_required
@require_safe
def certificate(request: HttpRequest) -> HttpResponse:
    _require_own_https()
    # Not an attachment: an iPhone would then save it, and not offer to install it.
    data = certificates.authority_file().read_bytes()
    return HttpResponse(data, content_type="application/x-x509-ca-cert")


def _require_own_https() -> None:
    if not settings.SMEARLAB_HTTPS_PORT:
        raise Http404


def _guides(name: str) -> list[dict[str, object]]:
    """Each step has its words, and a sketch of a screen: its title, a row, and the row to tap."""
    file = certificates.authority_file().name
    android = [
        (
            _("Open Settings, and search for “CA certificate”. It is under Security."),
            (_("Install a certificate"), _("Wi-Fi certificate"), _("CA certificate")),
        ),
        (
            _("Tap “Install anyway”, and enter the phone’s PIN. The phone must have one."),
            (_("Your data won’t be private"), _("Don’t install"), _("Install anyway")),
        ),
        (
            _("Choose the file that you downloaded. Then come back to this page."),
            (_("Downloads"), "", file),
        ),
    ]
    iphone = [
        (
            _("Download it with Safari, and tap “Allow”. Then open Settings."),
            (_("Settings"), "", _("Profile Downloaded")),
        ),
        (
            _("Tap “Install”, enter the passcode, and tap “Install” again."),
            (_("Install Profile"), name, _("Install")),
        ),
        (
            _(
                "In Settings, open General, About, then Certificate Trust Settings. "
                "Turn the switch on, and come back to this page."
            ),
            (_("Certificate Trust Settings"), "", name),
        ),
    ]
    return [
        {"id": "android", "title": "Android", "steps": android},
        {"id": "iphone", "title": _("iPhone or iPad"), "steps": iphone},
    ]
