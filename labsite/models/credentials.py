"""Secrets that are shown once. Only their digests are stored."""

import hashlib

from django.db import models
from django.utils.translation import gettext_lazy as _

from labsite.models.people import User
from labsite.models.sites import Site
from labsite.validators import validate_line


def digest(secret: str) -> str:
    """The secret's SHA-256. A fast hash is enough for 256 random bits."""
    return hashlib.sha256(secret.encode()).hexdigest()


class ApiToken(models.Model):
    """Lets one device act as one person at one site."""

    class Scope(models.TextChoices):
        FULL = "full", _("All that the person may do")
        CAPTURE = "capture", _("Sending photos only")

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    site = models.ForeignKey(Site, models.CASCADE, related_name="tokens", verbose_name=_("site"))
    name = models.CharField(_("device name"), max_length=80, validators=[validate_line])
    scope = models.CharField(_("allows"), max_length=16, choices=Scope.choices, default=Scope.FULL)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True, editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name


class OneTimeLink(models.Model):
    """Sets a person's password or, with no person, creates the network admin."""

    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="links")
    # Empty when it was issued at the server's command line.
    issued_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"link {self.pk}"
