"""How full the server's disk is, and naming a full one as the cause of a failed request."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

Handler = Callable[[HttpRequest], HttpResponse]
State = Literal["ok", "low", "nearly_full", "full"]

# Each applies below this share of the disk or this many bytes, whichever is less. Photos stop at
# `nearly_full`, so that those already here can be analysed and signed.
LIMITS: dict[State, tuple[float, int]] = {
    "full": (0.01, 8 * 2**20),
    "nearly_full": (0.02, 500 * 2**20),
    "low": (0.1, 5 * 2**30),
}


def state() -> State:
    """That of the fuller disk, where the photos have one of their own."""
    folders = [settings.SMEARLAB_HOME, Path(settings.MEDIA_ROOT)]
    disks = [shutil.disk_usage(folder) for folder in folders if folder.exists()]
    for name, (share, most) in LIMITS.items():
        if any(disk.free < min(share * disk.total, most) for disk in disks):
            return name
    return "ok"


def takes_photos() -> bool:
    return bool(settings.SMEARLAB_S3_URL) or state() not in ("nearly_full", "full")


def name_a_full_disk(get_response: Handler) -> Handler:
    """A write can fail in many places, so this goes by the answer and not by the exception."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        is_json = response.get("Content-Type") == "application/json"
        # Django answers 400 when it cannot save a session.
        has_failed = response.status_code == 500 or (response.status_code == 400 and not is_json)
        if not has_failed or state() != "full":
            return response
        detail = _(
            "The server’s disk is full, so this was not saved. Tell your admin, and try again "
            "once there is room."
        )
        if is_json or request.headers.get("Accept") == "application/json":
            return JsonResponse({"code": "disk_full", "detail": detail}, status=500)
        page = render_to_string("labsite/disk_full.html", {"detail": detail})
        return HttpResponse(page, status=500, headers={"Cache-Control": "no-store"})

    return middleware
