from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone


class Heartbeat(models.Model):
    """When a worker on each queue last showed that it is alive."""

    INTERVAL = timedelta(seconds=10)
    GRACE = timedelta(seconds=60)

    queue = models.CharField(max_length=32, primary_key=True)
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.queue

    @classmethod
    def beat(cls, queue: str) -> None:
        cls.objects.update_or_create(queue=queue, defaults={"seen_at": timezone.now()})

    @classmethod
    def is_alive(cls, queue: str = "analysis") -> bool:
        return cls.is_recent(
            cls.objects.filter(queue=queue).values_list("seen_at", flat=True).first()
        )

    @classmethod
    def is_recent(cls, seen_at: datetime | None) -> bool:
        """Whether a heartbeat is fresh. One dated well ahead came from a wrong clock."""
        return seen_at is not None and abs(timezone.now() - seen_at) < cls.GRACE
