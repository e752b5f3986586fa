"""The one shape of every error: `{"code", "detail"}`, and `errors` where inputs are at fault."""

import logging
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.http import Http404
from django.utils.translation import gettext as _
from rest_framework import exceptions, serializers
from rest_framework.response import Response
from rest_framework.views import exception_handler

from diagnosis.exceptions import Refused

logger = logging.getLogger(__name__)


class Error(serializers.Serializer):
    code = serializers.CharField(help_text="Stable, for programs.")
    detail = serializers.CharField(help_text="For people, in the language of Accept-Language.")
    errors = serializers.DictField(  # type: ignore[assignment]
        child=serializers.ListField(child=serializers.CharField()),
        required=False,
        help_text="With the code `invalid`: what is wrong with each input.",
    )


def answer(error: Exception, context: dict[str, Any]) -> Response:
    match error:
        case Refused():
            return _reply(error.status, error.code, error.message)
        case exceptions.ValidationError():
            faults = dict(_faults(error.detail))
            detail = " ".join(f"{name}: {' '.join(texts)}" for name, texts in faults.items())
            return Response({"code": "invalid", "detail": detail, "errors": faults}, 400)
        case Http404():
            return _reply(404, "not_found", _("This does not exist at a site where you work."))
        case RequestDataTooBig():
            return _reply(413, "too_many_bytes", _("Images apart, a request has at most 2.5 MB."))
        case SuspiciousOperation() | RecursionError():
            return _reply(400, "parse_error", _("The request has too many parts."))
    if response := exception_handler(error, context):
        detail = response.data["detail"]
        response.data = {"code": detail.code, "detail": str(detail)}
        return response
    logger.error("An API request failed", exc_info=error)
    return _reply(500, "server_error", _("The server could not finish this. Try again later."))


def _reply(status: int, code: str, detail: str) -> Response:
    return Response({"code": code, "detail": detail}, status)


def _faults(detail: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, list[str]]]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            yield from _faults(inner, (*path, str(name)))
    else:
        yield ".".join(path) or "body", [str(text) for text in detail]
