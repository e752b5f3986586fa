"""The Celery app: how every task is delivered, and when the periodic ones run.

The database is the truth, and a message only wakes a worker. Each operation claims its row and
counts its attempts there, so a message may be lost or come twice, and the schedule makes up.
"""

import os
import sys
import time
from typing import Any

from celery import Celery, Task, signals
from django.conf import settings
from kombu import Queue

from worker import liveness

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "labsite.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # They would import every view.
# Before these libraries load. Each would take every core, in each of the worker's children.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", str(settings.SMEARLAB_THREADS))

QUEUES = ("analysis", "explanation", "training")
# In seconds. Each queue has a job here, which is its heartbeat when there is no work.
PERIODS = {
    "worker.analyse_waiting": 5,
    "worker.sweep": 15,
    "worker.follow_clock": 60,
    "worker.finish_erasures": 60,
    "worker.explain_waiting": 15,
    "worker.train_when_due": 20,
    "worker.back_up_when_due": 60,
    "worker.refresh_statistics": 600,
    "worker.draw_cross_checks": 3600,
    "worker.delete_old_photos": 3600,
}

_next_heartbeat: dict[str, float] = {}


class Job(Task):
    # Acknowledged when finished, so a worker never holds messages that another could take.
    acks_late = True
    # A job that kills its process is not requeued, or it would do so for ever.
    reject_on_worker_lost = False
    time_limit = 300

    def before_start(self, task_id: str, args: Any, kwargs: Any) -> None:
        """Record the queue's heartbeat. The schedule sends jobs even to an idle worker."""
        from labsite.models import Heartbeat

        queue = (self.request.delivery_info or {}).get("routing_key")
        if queue and time.monotonic() >= _next_heartbeat.get(queue, 0):
            Heartbeat.beat(queue)
            _next_heartbeat[queue] = time.monotonic() + Heartbeat.INTERVAL.total_seconds()


app = Celery("smearlab", task_cls=Job, include=["worker.tasks"])
app.steps["consumer"].add(liveness.WhileConsuming)
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.update(
    task_queues=[Queue(name, routing_key=name) for name in QUEUES],
    worker_pool="worker.solo:Pool" if sys.platform == "win32" else "prefork",
    worker_concurrency=settings.SMEARLAB_WORKERS,
    worker_prefetch_multiplier=1,
    worker_max_memory_per_child=1_500_000,  # kB
    worker_proc_alive_timeout=60,  # The default kills a child that starts slowly on a busy machine.
    worker_lost_wait=1,  # Seconds for which a dead child's job keeps the next one waiting.
    worker_enable_remote_control=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    beat_scheduler="worker.scheduler:MonotonicScheduler",
    beat_schedule={
        task: {"task": task, "schedule": seconds, "options": {"expires": 600}}
        for task, seconds in PERIODS.items()
    },
)


@signals.setup_logging.connect
def keep_djangos_logging(**kwargs: Any) -> None:
    """Keep Django's logging set-up. Celery replaces it unless this signal has a receiver."""


@signals.worker_ready.connect
def catch_up_at_once(**kwargs: Any) -> None:
    for task in PERIODS:
        app.send_task(task)
