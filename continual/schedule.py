"""The worker's periodic learning job."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from continual import adapters, runs, trials
from continual.models import SiteStatus
from diagnosis.models import Field
from labsite import jobs
from labsite.db import locks
from labsite.models import Site

logger = logging.getLogger(__name__)

TURN_SECONDS = 3


def do_what_is_due() -> None:
    with suppress(BlockingIOError), locks.hold("adapting", wait=False):
        _take_a_turn()
    runs.start_due()
    runs.wake_trainer()


def learn_now(site: Site) -> None:
    """Refit a site's adapters and judge what waits there, however long that takes."""
    adapters.refit_now(site)
    with locks.hold("adapting"):
        for status in SiteStatus.objects.filter(site=site):
            while not trials.judge(status):
                pass


def _take_a_turn() -> None:
    """Old photos are analysed only while no new one waits."""
    end = time.monotonic() + TURN_SECONDS
    waiting = Field.objects.filter(status=Field.Status.QUEUED, priority=Field.Priority.PATIENT)

    def attempt(site_id: int, work: Callable[[Callable[[], bool]], bool]) -> None:
        try:
            if time.monotonic() < end:
                work(lambda: time.monotonic() < end and not waiting.exists())
        except Exception:  # One site's trouble must not stop the others' learning.
            logger.exception("Site %d could not learn, and will be tried again", site_id)

    for site in adapters.due_sites():
        attempt(site.pk, partial(adapters.refit, site))
    for status in SiteStatus.objects.select_related("site"):
        attempt(status.site_id, partial(trials.judge, status))
    if time.monotonic() > end:
        jobs.send("worker.train_when_due")
