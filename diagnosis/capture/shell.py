"""The phone's page, and what makes it installable. All of it is public, and names nobody."""

import hashlib
import json
from pathlib import Path

from django.contrib.auth.decorators import login_not_required
from django.contrib.staticfiles import finders
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.templatetags.static import static
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import pgettext
from django.views.decorators.http import require_safe

from diagnosis.vision.images import MAX_BYTES

STATIC = Path(__file__).parent / "static"
SHARED = ["labsite/base.css", "labsite/frame.css", "labsite/components.css", "labsite/mark.svg"]


@login_not_required
@require_safe
def page(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_page())


@login_not_required
@require_safe
def manifest(request: HttpRequest) -> HttpResponse:
    icons = [
        {
            "src": static(f"capture/icon-{side}.png"),
            "sizes": f"{side}x{side}",
            "purpose": "any maskable",
        }
        for side in (192, 512)
    ]
    description = {
        "name": _("Smearlab capture"),
        "short_name": "Smearlab",
        "start_url": reverse("capture-app"),
        "display": "standalone",
        "theme_color": "#3b1f5e",
        "background_color": "#f7f5fa",
        "icons": icons,
    }
    return JsonResponse(description, content_type="application/manifest+json")


@login_not_required
@require_safe
def service_worker(request: HttpRequest) -> HttpResponse:
    """Its text changes with any file of the page, which makes browsers fetch them all anew."""
    own = [file for file in sorted(STATIC.rglob("*")) if file.suffix in (".css", ".js", ".png")]
    names = SHARED + [file.relative_to(STATIC).as_posix() for file in own]
    version = hashlib.sha256(_page().encode())
    for name in names:
        version.update(Path(str(finders.find(name))).read_bytes())
    urls = [reverse("capture-app"), reverse("capture-manifest"), *map(static, names)]
    context = {"version": version.hexdigest()[:16], "urls": json.dumps(urls)}
    return HttpResponse(render_to_string("capture/worker.js", context), "text/javascript")


def _page() -> str:
    # Rendered without the request, so that the copy on a phone holds nothing of a sign-in.
    return render_to_string("capture/app.html", {"max_bytes": str(MAX_BYTES), "words": _words()})


def _words() -> dict[str, str]:
    return {
        "kept": _("On this phone"),
        "sending": pgettext("photo", "Sending"),
        "queued": pgettext("photo", "Received"),
        "running": pgettext("photo", "Analysing"),
        "done": pgettext("photo", "Analysed"),
        "retake": pgettext("photo", "Retake"),
        "failed": pgettext("photo", "Failed"),
        "refused": pgettext("photo", "Refused"),
        "repeat": pgettext("photo", "Repeat"),
        "rejected": pgettext("photo", "Rejected"),
        "elsewhere": _("This photo is filed on another slide, and is not counted here."),
        "countedOnce": _("The same photo as an earlier one. It counts once."),
        "photo": _("Photo {n}"),
        "allSent": _("No photo is waiting on this phone."),
        "waiting": _(
            "Photos kept on this phone: {n}. They go by themselves while this page is open."
        ),
        "stuck": _("Unsent photos that need your attention: {n}."),
        "offline": _("No connection."),
        "held": _(
            "Photos kept for {person}: {n}. They go when that person pairs this phone again."
        ),
        "newPatient": _("There is no patient {patient} yet. Is this a new patient?"),
        "signedSlide": _("Slide {slide} has been signed. More photos will reopen it."),
        "otherPatient": _("Slide {slide} belongs to another patient. Check both codes."),
        "badCodes": _("These codes cannot be used. Type them again."),
        "createPatient": _("Yes, create the patient"),
        "addAnyway": _("Add photos anyway"),
        "unchecked": _("The codes will be checked when the server answers."),
        "codes": _("Patient {patient}, slide {slide}"),
        "unsent": _("Not sent: {n}"),
        "notSaved": _("This photo was NOT saved: it could not be read. Take it again."),
        "unsaved": _(
            "Photos that the phone could not store yet: {n}. Keep this page open until they are "
            "stored or sent."
        ),
        "erased": _("This patient’s details were erased. No photo is sent under these codes."),
        "suspects": _("Suspect cells, for the reviewer: {n}"),
        "tooLarge": _("This photo was NOT saved: it is over the limit of 80 MB."),
        "noStorage": _("This browser cannot keep photos. Leave private browsing, or free space."),
        "noBarcode": _("No barcode was found. Move closer, or type the code."),
        "noServer": _("The server did not answer. Check the network and try again."),
        "revoked": _("This phone's pairing has ended. Pair it again: no photo is lost."),
        "notRevoked": _("The server was not told. Revoke this phone under “Account and devices”."),
        "confirmDiscard": _("Delete this photo? The server does not have it."),
        "confirmUnpair": _("Unpair this phone? Unsent photos wait until you pair it again."),
    }
