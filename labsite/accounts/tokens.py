"""Issuing, checking and revoking API tokens."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from labsite import audit
from labsite.models import ApiToken, Site, User
from labsite.models.credentials import digest

# Noting every use would turn each read into a write.
LAST_USE_PRECISION = timedelta(minutes=10)

Scope = ApiToken.Scope

# The requests that a capture token may make, as (method, URL name).
_capture_requests = {("GET", "api-me"), ("DELETE", "api-token"), ("POST", "api-field-list")}


def allow_capture(method: str, url_name: str) -> None:
    """Open one endpoint to capture tokens. Call from `AppConfig.ready`."""
    _capture_requests.add((method, url_name))


def permits(token: ApiToken, method: str | None, url_name: str | None) -> bool:
    return token.scope == Scope.FULL or (method, url_name) in _capture_requests


@transaction.atomic
def issue(
    user: User, site: Site, name: str, *, scope: str = Scope.FULL, actor: User | None = None
) -> str:
    """Create a token and return its secret, which cannot be recovered later."""
    secret = f"smearlab_{secrets.token_urlsafe(32)}"
    token = ApiToken.objects.create(
        user=user, site=site, name=name, scope=scope, digest=digest(secret)
    )
    after = {"person": user.username, "scope": scope}
    audit.record("token.issued", token, site=site, actor=actor, after=after)
    return secret


def check(secret: str) -> ApiToken | None:
    """The token with this secret, if it still opens its site."""
    token = (
        ApiToken.objects.select_related("user")
        .filter(digest=digest(secret), revoked_at=None, user__is_active=True)
        .filter(user__memberships__site=F("site"))
        .first()
    )
    now = timezone.now()
    if token and (token.last_used_at is None or abs(now - token.last_used_at) > LAST_USE_PRECISION):
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


@transaction.atomic
def revoke(token: ApiToken, *, actor: User | None) -> None:
    if ApiToken.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        person = {"person": token.user.username}
        audit.record("token.revoked", token, site=token.site, actor=actor, before=person)
