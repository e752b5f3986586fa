"""Sending tasks to the workers by name, so that no app has to import them."""

import logging
from functools import cache, partial

from celery import Celery
from django.db import transaction

logger = logging.getLogger(__name__)


@cache
def sender() -> Celery:
    app = Celery("smearlab", set_as_current=False, fixups=[])
    app.config_from_object("django.conf:settings", namespace="CELERY")
    return app


def send(task: str, *arguments: int | str) -> None:
    """Wake a worker once the current transaction commits.

    The database is the truth: if the broker is down, the caller still succeeds, and the sweep
    sends the task again.
    """
    transaction.on_commit(partial(_publish, task, arguments))


def _publish(task: str, arguments: tuple[int | str, ...]) -> None:
    try:
        with sender().connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            sender().send_task(task, arguments, connection=connection, retry=False)
    except Exception as error:
        logger.warning("Could not send %s, which will be sent again: %r", task, error)
