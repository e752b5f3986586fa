"""One-time links, which stand in for a default password and for a mail server."""

import secrets
from datetime import timedelta

from axes.utils import reset as end_lockout
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.urls import resolve, reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from labsite import audit, signals
from labsite.accounts import people, tokens
from labsite.models import OneTimeLink, Site, User
from labsite.models.credentials import digest

LIFETIME = timedelta(days=3)


class LinkSpent(Exception):
    """The link is unknown, expired, replaced or used."""


def needs_network_admin() -> bool:
    return not User.objects.filter(is_superuser=True, is_active=True).exists()


@transaction.atomic
def issue_for_setup() -> str:
    """The path that creates the network admin. It replaces any earlier one."""
    return reverse("setup", args=[_issue(None, None)])


@transaction.atomic
def issue_for_password(user: User, *, site: Site | None, actor: User | None) -> str:
    """The path at which `user` chooses a password. It replaces any earlier one.

    The old password stops working at once, with all that it opened, since it may have been stolen.
    Only someone who asks for their own link keeps theirs, or they would never see the link.
    """
    if not people.may_take_over(actor, user):
        raise PermissionDenied(
            _("This account reaches beyond your sites. Ask the network admin for its link.")
        )
    audit.record(
        "password.link_issued", user, site=site, actor=actor, after={"person": user.username}
    )
    if user != actor and user.has_usable_password():
        _end_devices(user, actor)
        user.set_unusable_password()
        user.save(update_fields=["password"])
    return reverse("set-password", args=[_issue(user, actor)])


def find(secret: str) -> OneTimeLink:
    link = OneTimeLink.objects.filter(digest=digest(secret), expires_at__gt=timezone.now()).first()
    if link is None:
        raise LinkSpent
    # Asked again, because either person may have changed sites or roles since it was issued.
    if link.user is None:
        still_right = needs_network_admin()
    else:
        still_right = link.user.is_active and people.may_take_over(link.issued_by, link.user)
    if not still_right:
        raise LinkSpent
    return link


def still_works(path: str) -> bool:
    try:
        find(resolve(path).kwargs["secret"])
    except LinkSpent:
        return False
    return True


def spend(link: OneTimeLink) -> None:
    """Use the link up, or raise LinkSpent if another request did. Call in a transaction."""
    deleted, _by_model = OneTimeLink.objects.filter(pk=link.pk).delete()
    if not deleted:
        raise LinkSpent


@transaction.atomic
def set_password(user: User, password: str) -> None:
    """Set a password, and end the person's sign-ins, other links and any lockout.

    Replacing a password ends their tokens and phones too, since it may have been stolen. A first
    password does not: `add-user --token` hands out the link and a token together.
    """
    if user.has_usable_password():
        _end_devices(user, user)
    user.set_password(password)
    user.save(update_fields=["password"])
    user.links.all().delete()
    end_lockout(username=user.username)
    audit.record_at_each_site("password.set", user)


def _end_devices(user: User, actor: User | None) -> None:
    for token in user.tokens.filter(revoked_at=None):
        tokens.revoke(token, actor=actor)
    signals.password_changed.send(None, user=user)


def _issue(user: User | None, actor: User | None) -> str:
    secret = secrets.token_urlsafe(32)
    OneTimeLink.objects.filter(user=user).delete()
    OneTimeLink.objects.create(
        user=user, issued_by=actor, digest=digest(secret), expires_at=timezone.now() + LIFETIME
    )
    return secret
