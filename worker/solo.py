"""Celery's solo pool, with the limits of time and memory that only its forking pool has.

Windows cannot fork. There a worker does its jobs itself and ends when it passes a limit, and `up`
starts another.
"""

from typing import Any

import psutil
from celery.concurrency import solo
from celery.concurrency.base import apply_target
from celery.platforms import EX_OK
from celery.worker import state

from labsite.processes import limits


class Pool(solo.TaskPool):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.on_apply = self.apply_within_limits

    def apply_within_limits(self, *args: Any, timeout: float, **options: Any) -> None:
        with limits.deadline(timeout):
            apply_target(*args, **options)
        if psutil.Process().memory_info().rss > 1024 * self.options["max_memory_per_child"]:
            state.should_stop = EX_OK
