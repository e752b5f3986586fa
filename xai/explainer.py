"""The process that draws maps. Loading its models takes seconds, so it stays while it is in use."""

import logging
import time

from labsite.processes import limits
from xai import jobs
from xai.models import Explanation

logger = logging.getLogger(__name__)

IDLE_SECONDS = 600
POLL_SECONDS = 0.1
# A map that hangs would hold up all others. Then the process ends, and a sweep starts another.
JOB_SECONDS = 300


def serve() -> None:
    """Draw until there has long been nothing to draw."""
    idle_since = time.monotonic()
    while time.monotonic() - idle_since < IDLE_SECONDS:
        with limits.deadline(JOB_SECONDS):
            has_drawn = draw_next()
        if has_drawn:
            idle_since = time.monotonic()
        else:
            time.sleep(POLL_SECONDS)


def draw_next() -> bool:
    """False if nothing waits."""
    row = jobs.next_in_line()
    if row and jobs.claims.take(row):
        try:
            # Only under a claim, so that running out of memory here counts as a try.
            from xai import drawing

            drawing.draw(row)
        except jobs.Undrawable as error:
            logger.warning("Explanation %d cannot be drawn: %s", row.pk, error.failure)
            jobs.claims.fail(row, failure=error.failure)
        except Exception:
            logger.exception("Explanation %d could not be drawn.", row.pk)
            jobs.claims.fail(row, failure=Explanation.Failure.ERROR)
    return row is not None
