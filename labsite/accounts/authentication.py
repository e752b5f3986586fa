"""Bearer token authentication for the API, and the name that failed sign-ins count under."""

from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.request import Request

from labsite.accounts import tokens
from labsite.models import ApiToken, User


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        """Check the token's scope here, where no view's own permission classes can skip it."""
        found = super().authenticate(request)
        url_name = request.resolver_match.url_name if request.resolver_match else None
        if found and not tokens.permits(found[1], request.method, url_name):
            raise PermissionDenied(
                _(
                    "This token is a phone’s. It can only list the waiting slides and send their "
                    "photos. For anything else, create a token under “Account and devices”."
                ),
                code="capture_only",
            )
        return found

    def authenticate_credentials(self, key: str) -> tuple[User, ApiToken]:
        token = tokens.check(key)
        if token is None:
            raise AuthenticationFailed(_("This token is unknown or was revoked."))
        token.user.token_site_id = token.site_id
        return token.user, token


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "deviceToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


def throttled_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """Count failed sign-ins under one name, however it was capitalised."""
    return User.normalize_username((credentials or request.POST).get("username"))
