from datetime import timedelta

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
        return cls.objects.filter(queue=queue, seen_at__gt=timezone.now() - cls.GRACE).exists()
