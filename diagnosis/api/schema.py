"""The OpenAPI document, and the page that shows it."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.types import OpenApiTypes

from diagnosis.api.errors import Error


def file_of(media_type: str) -> dict[tuple[int, str], OpenApiTypes]:
    """For `extend_schema(responses=...)`."""
    return {(200, media_type): OpenApiTypes.BINARY}


class Described(AutoSchema):
    """Gives each operation a summary line and the shape of its errors."""

    def get_summary(self) -> str:
        return self.get_description().partition("\n")[0]

    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        if operation := super().get_operation(*args, **kwargs):
            content = {
                "application/json": {"schema": self.resolve_serializer(Error, "response").ref}
            }
            for statuses, meaning in (("4XX", "Refused"), ("5XX", "Failed")):
                description = f"{meaning}: `code` and `detail` say why."
                operation["responses"][statuses] = {"description": description, "content": content}
        return operation


@require_safe
def viewer(request: HttpRequest) -> HttpResponse:
    return render(request, "api/viewer.html")
