"""Refusing a request body that is over the limit, under any WSGI server."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.translation import gettext as _

Handler = Callable[[HttpRequest], HttpResponse]


def refuse_oversized_bodies(get_response: Handler) -> Handler:
    """Answer from Content-Length alone, before anything reads the body."""

    def middleware(request: HttpRequest) -> HttpResponse:
        length = request.META.get("CONTENT_LENGTH") or ""
        if length.isdecimal() and int(length) > settings.SMEARLAB_MAX_BODY_BYTES:
            return JsonResponse(too_large(), status=413)
        return get_response(request)

    return middleware


def too_large() -> dict[str, str]:
    return {
        "code": "too_many_bytes",
        "detail": _("This upload is too large. The limit is one image of 80 MB at a time."),
    }
