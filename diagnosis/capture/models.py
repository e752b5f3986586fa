from django.db import models

from labsite.access import SiteScoped
from labsite.models import User


class PairingCode(SiteScoped):
    """The secret in a QR code, which one phone exchanges for a device token."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Pairing code {self.pk}"
