"""Handing a phone a token that can only capture, through a QR code that works once."""

import secrets
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.capture.models import PairingCode
from diagnosis.exceptions import Forbidden
from labsite.access import has_role, require_role
from labsite.accounts import tokens
from labsite.models import Role, Site, User
from labsite.models.credentials import digest

MINUTES = 5


@transaction.atomic
def offer(site: Site, user: User) -> str:
    """A new secret, which replaces the person's earlier one."""
    require_role(user, site, Role.MICROSCOPIST)
    now, secret = timezone.now(), secrets.token_urlsafe(24)
    PairingCode.objects.filter(Q(user=user) | Q(expires_at__lte=now)).delete()
    PairingCode.objects.create(
        site=site, user=user, digest=digest(secret), expires_at=now + timedelta(minutes=MINUTES)
    )
    return secret


def cancel_offers(user: User, **signal: Any) -> None:
    """Delete a person's unused codes, as when their password has changed."""
    PairingCode.objects.filter(user=user).delete()


@transaction.atomic
def accept(secret: str, device: str) -> dict[str, Any]:
    """Spend the secret, and return what the phone keeps."""
    now = timezone.now()
    # One that expires too late was made before the clock was set back.
    unexpired = Q(expires_at__gt=now, expires_at__lte=now + timedelta(minutes=MINUTES))
    valid = PairingCode.objects.filter(unexpired, digest=digest(secret))
    code = valid.select_related("site", "user").first()
    # Of two phones with one code, only one deletes its row.
    if not (code and has_role(code.user, code.site, Role.MICROSCOPIST) and valid.delete()[0]):
        raise Forbidden("code_spent", _("This QR code was used or has expired. Show a new one."))
    site, user = code.site, code.user
    token = tokens.issue(user, site, device, scope=tokens.Scope.CAPTURE, actor=user)
    return {"token": token, **sender(site, user)}


def sender(site: Site, user: User) -> dict[str, Any]:
    return {
        # A device marks each photo with this, and sends it only under the same.
        "owner": f"{site.code}/{user.pk}/{user.username}",
        "person": str(user),
        "site": site.code,
        "siteName": site.name,
        "isDemo": site.is_demo,
    }
