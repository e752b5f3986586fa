from datetime import timedelta

from django.db import models
from django.utils import timezone


class Heartbeat(models.Model):
    """When a worker on each queue last showed that it is alive."""

    INTERVAL = timedelta(seconds=10)
    GRACE = timedelta(seconds=45)

    queue = models.CharField(max_length=32, primary_key=True)
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.queue

    @classmethod
    def beat(cls, queues: list[str]) -> None:
        cls.objects.bulk_create(
            [cls(queue=queue, seen_at=timezone.now()) for queue in queues],
            update_conflicts=True,
            unique_fields=["queue"],
            update_fields=["seen_at"],
        )

    @classmethod
    def is_alive(cls, queue: str = "analysis") -> bool:
        return cls.objects.filter(queue=queue, seen_at__gt=timezone.now() - cls.GRACE).exists()
