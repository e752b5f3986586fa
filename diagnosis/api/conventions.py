"""What all endpoints share. The settings name these classes."""

from typing import Any

from django.core.exceptions import ValidationError as DjangoValidationError
from django.utils.translation import gettext as _
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.throttling import SimpleRateThrottle


class Pages(CursorPagination):
    """Newest first. A record that arrives meanwhile shifts no page."""

    ordering = "-id"
    page_size = 50
    page_size_query_param = "limit"
    max_page_size = 200

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        try:
            return super().paginate_queryset(queryset, request, view)
        except (NotFound, ValueError, OverflowError, DjangoValidationError) as error:
            raise ValidationError({"cursor": [_("Follow a `next` or `previous` link.")]}) from error

    def get_page_size(self, request: Request) -> int:
        limit = request.query_params.get("limit", str(self.page_size))
        if limit not in map(str, range(1, self.max_page_size + 1)):
            message = _("Give a number from 1 to %(most)d.") % {"most": self.max_page_size}
            raise ValidationError({"limit": [message]})
        return int(limit)

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        cursor, limit = super().get_schema_operation_parameters(view)
        limit["schema"] |= {"minimum": 1, "maximum": self.max_page_size, "default": self.page_size}
        return [cursor, limit]


class DeviceThrottle(SimpleRateThrottle):
    """Counts by token, since a lab's devices share an address and often an account."""

    scope = "device"

    def get_cache_key(self, request: Request, view: Any) -> str | None:
        caller = request.auth or request.user
        return f"throttle:{type(caller).__name__}:{caller.pk}" if caller.pk else None


class OneFormat(DefaultContentNegotiation):
    """Each address has one format, so `Accept: application/pdf` must not turn into a 406."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type
