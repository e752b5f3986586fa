"""Writing and reading the audit trail."""

from collections.abc import Mapping
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from labsite.models import AuditEntry, Site, User

# What the trail's page calls each action. An app adds its own when it starts.
ACTION_NAMES: dict[str, StrOrPromise] = {
    "site.created": _("Created the site"),
    "site.changed": _("Changed the site’s settings"),
    "person.added": _("Added a person"),
    "person.role_changed": _("Changed a person’s role"),
    "person.referrals_changed": _("Changed whether a person takes referrals"),
    "person.removed": _("Removed a person"),
    "person.renamed": _("Changed their name"),
    "password.link_issued": _("Issued a password link"),
    "password.set": _("Set a password"),
    "backup.key_shown": _("Opened the backups’ recovery sheet"),
    "backup.requested": _("Asked for a backup of the server"),
    "clock.confirmed": _("Confirmed the server’s clock"),
    "token.issued": _("Created a device token"),
    "token.revoked": _("Revoked a device token"),
}


def record(
    action: str,
    target: models.Model,
    *,
    site: Site | None,
    actor: User | None,
    before: Mapping[str, Any] | None = None,
    after: Mapping[str, Any] | None = None,
) -> AuditEntry:
    """Append one entry. Call it in the transaction that makes the change.

    Entries can never be erased, so `before` and `after` take ids, numbers and fixed choices:
    never a patient's code, name or age, nor free text that might hold them.
    """
    return AuditEntry.objects.create(
        site=site,
        actor=actor,
        action=action,
        target_type=target._meta.label_lower,
        target_id=str(target.pk),
        before=dict(before or {}),
        after=dict(after or {}),
    )


def record_at_each_site(action: str, user: User, **change: Mapping[str, Any]) -> None:
    """Record what a person did to their own account, where each of their admins can see it."""
    sites: list[Site | None] = [*Site.objects.filter(memberships__user=user)]
    for site in sites or [None]:
        record(action, user, site=site, actor=user, **change)


def history(target: models.Model) -> models.QuerySet[AuditEntry]:
    """The entries about a record that the caller is already allowed to see, newest first."""
    return AuditEntry.objects.filter(
        target_type=target._meta.label_lower, target_id=str(target.pk)
    ).select_related("actor")
