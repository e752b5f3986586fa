"""A Celery beat scheduler that counts elapsed time, so that setting the clock cannot stop it."""

import time
from typing import Any

from celery import beat


class MonotonicScheduler(beat.Scheduler):
    """For fixed intervals only. It keeps no file, which a kill could corrupt."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.due: dict[str, float] = {}

    def tick(self, *args: Any, **kwargs: Any) -> float:
        """Send each task that is due, and return the seconds until the next one."""
        for name, entry in self.schedule.items():
            now, period = time.monotonic(), entry.schedule.seconds
            if now >= self.due.setdefault(name, now + period):
                self.due[name] = now + period
                self.apply_entry(entry, producer=self.producer)
        return max(0, min(self.due.values()) - time.monotonic())
