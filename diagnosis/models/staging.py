import uuid

from django.db import models
from django.utils import timezone


class Batch(models.Model):
    """Files that are being written, and that no row points to yet: see `staging`."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    touched_at = models.DateTimeField(default=timezone.now)
    # Once this is set, the files can no longer be kept.
    abandoned = models.BooleanField(default=False)

    class Meta:
        app_label = "uploads"  # Its table and migrations belong to the intake app.

    def __str__(self) -> str:
        return f"Batch {self.pk}"
