from django.db import models


class ClockMark(models.Model):
    """The latest time that the server's clock showed and that was believed. There is one row."""

    trusted_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.trusted_at.isoformat()
