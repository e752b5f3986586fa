from datetime import datetime

from django.db import models
from django.utils import timezone


class Backup(models.Model):
    """One attempt to back the whole server up. One that was killed never finishes."""

    folder = models.TextField()
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    is_saved = models.BooleanField(default=False)
    # A saved backup has one too, if some of the server's files were missing or altered.
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Backup {self.pk}"

    @classmethod
    def last_good(cls) -> datetime | None:
        """The moment that the latest saved backup shows."""
        saved = cls.objects.filter(is_saved=True).order_by("pk").last()
        return saved.started_at if saved else None

    @classmethod
    def last_failure(cls) -> str:
        """What went wrong in the latest attempt to finish. Empty if nothing did."""
        finished = cls.objects.exclude(finished_at=None).order_by("pk").last()
        return finished.error if finished else ""
