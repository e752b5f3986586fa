"""Keeps the file SMEARLAB_ALIVE_FILE fresh, for a container's health check."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from celery import bootsteps, signals
from django.conf import settings

SECONDS = 15


def show_life(**kwargs: Any) -> None:
    if settings.SMEARLAB_ALIVE_FILE:
        with suppress(OSError):  # A full disk is for the check to find, and no reason to stop.
            Path(settings.SMEARLAB_ALIVE_FILE).touch()


class WhileConsuming(bootsteps.StartStopStep):
    """Touches the file on a timer, since an idle worker can go a long time without a job."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    timer: Any = None

    def start(self, consumer: Any) -> None:
        show_life()
        self.timer = consumer.timer.call_repeatedly(SECONDS, show_life)

    def stop(self, consumer: Any) -> None:
        if self.timer:
            self.timer.cancel()


@signals.beat_init.connect
def while_scheduling(**kwargs: Any) -> None:
    signals.after_task_publish.connect(show_life)
