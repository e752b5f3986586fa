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


@transaction.atomic
def issue(user: User, site: Site, name: str, *, actor: User | None = None) -> str:
    """Create a token and return its secret, which cannot be recovered later."""
    secret = f"smearlab_{secrets.token_urlsafe(32)}"
    token = ApiToken.objects.create(user=user, site=site, name=name, digest=digest(secret))
    audit.record("token.issued", token, site=site, actor=actor, after={"person": user.username})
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
    if token and (token.last_used_at is None or now - token.last_used_at > LAST_USE_PRECISION):
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


@transaction.atomic
def revoke(token: ApiToken, *, actor: User | None) -> None:
    if ApiToken.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        person = {"person": token.user.username}
        audit.record("token.revoked", token, site=token.site, actor=actor, before=person)
