"""How a view answers when its operation is refused."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, JsonResponse
from django.http.response import HttpResponseBase

from diagnosis.exceptions import Refused
from labsite.access import View


def refusals_as_json(view: View) -> View:
    @wraps(view)
    def answer(*args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            return view(*args, **kwargs)
        except Refused as refusal:
            body = {"code": refusal.code, "detail": refusal.message}
            return JsonResponse(body, status=refusal.status)

    return answer


@contextmanager
def refusal_as_message(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        messages.error(request, refusal.message)


@contextmanager
def refusal_on_form(form: BaseForm) -> Iterator[None]:
    """Show it beside the input that its code names, or else above the form."""
    try:
        yield
    except Refused as refusal:
        form.add_error(refusal.code if refusal.code in form.fields else None, refusal.message)
