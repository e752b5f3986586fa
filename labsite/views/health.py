from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from labsite.models import Heartbeat


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    """Answer 200 while the database can be read. Uploads are taken even with no worker."""
    try:
        return JsonResponse({"database": True, "worker": Heartbeat.is_alive()})
    except DatabaseError:
        return JsonResponse({"database": False}, status=503)
