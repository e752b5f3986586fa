"""Keeps the file `alive` in the home fresh, for the health check of a worker or the scheduler."""

from contextlib import suppress
from typing import Any

from celery import bootsteps, signals
from django.conf import settings

from labsite import home

SECONDS = 15


def show_life(**kwargs: Any) -> None:
    with suppress(OSError):  # A full disk is for the check to find, and no reason to stop.
        home.create(settings.SMEARLAB_HOME)
        (settings.SMEARLAB_HOME / "alive").touch()


class WhileConsuming(bootsteps.StartStopStep):
    """Touches `alive` on a timer, since an idle worker can go a long time without a job."""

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
