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
from django.views.decorators.http import require_safe

from diagnosis.capture import words

STATIC = Path(__file__).parent / "static"
SHARED = [
    "labsite/base.css",
    "labsite/frame.css",
    "labsite/components.css",
    "labsite/mark.svg",
    "labsite/old-browser.js",
    "diagnosis/dom.js",
    "diagnosis/sounds.js",
    "intake/hand_scanner.js",
]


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
    return render_to_string("capture/app.html", words.context())
