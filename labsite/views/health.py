from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from labsite import disk_space
from labsite.models import Heartbeat


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    """Answer 200 while records can be read and saved. Uploads are taken even with no worker."""
    disk = disk_space.state()
    try:
        found = {"database": True, "worker": Heartbeat.is_alive(), "disk": disk}
    except DatabaseError:
        return JsonResponse({"database": False, "disk": disk}, status=503)
    return JsonResponse(found, status=503 if disk == "full" else 200)
