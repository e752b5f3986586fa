"""Claiming, retrying and reclaiming jobs that are rows of a table."""

import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Generic, Protocol, TypeVar

from django.db.models import F, Model, QuerySet
from django.utils import timezone

QUEUED, RUNNING, FAILED = "queued", "running", "failed"
# Further ahead than any pause, so the clock was set back.
FAR_AHEAD = timedelta(minutes=1)

Row = TypeVar("Row", bound=Model)


class Job(Protocol):
    pk: Any
    claim: Any


@dataclass(frozen=True)
class Claims(Generic[Row]):
    """The claims on a table with the columns `status`, `status_at`, `claim` and `attempts`.

    Every step is a conditional update, so of two workers only one succeeds.
    """

    model: type[Row]
    # The wait before each try after the first. The job fails when they are used up.
    pauses: tuple[timedelta, ...]
    # A claim that was not renewed for this long is dead.
    life: timedelta

    def take(self, job: Job) -> bool:
        """Claim a queued job. False if another worker was first."""
        job.claim = uuid.uuid4()
        queued = self._rows(pk=job.pk, status=QUEUED)
        now, attempts = timezone.now(), F("attempts") + 1
        return bool(
            queued.update(status=RUNNING, claim=job.claim, attempts=attempts, status_at=now)
        )

    def renew(self, job: Job) -> bool:
        return bool(self._held(job).update(status_at=timezone.now()))

    def postpone(self, job: Job, pause: timedelta) -> None:
        """Queue the job again without counting the try."""
        self._requeue(job, pause, attempts=F("attempts") - 1)

    def fail(self, job: Job, **columns: Any) -> bool:
        """Fail the job now. False if the claim was lost meanwhile."""
        now = timezone.now()
        return bool(self._held(job).update(status=FAILED, claim=None, status_at=now, **columns))

    def retry_or_fail(self, job: Job, **columns: Any) -> bool:
        """Queue the job again or, after its last try, fail it with `columns`. True if it failed."""
        attempts = self._held(job).values_list("attempts", flat=True).first()
        if attempts is None or attempts > len(self.pauses):
            return self.fail(job, **columns)
        self._requeue(job, self.pauses[attempts - 1])
        return False

    def dead(self) -> QuerySet[Row]:
        """The running jobs whose worker has stopped showing life."""
        now = timezone.now()
        alive = (now - self.life, now + FAR_AHEAD)
        return self._rows(status=RUNNING).exclude(status_at__range=alive)

    def _requeue(self, job: Job, pause: timedelta, **columns: Any) -> None:
        due = timezone.now() + pause
        self._held(job).update(status=QUEUED, claim=None, status_at=due, **columns)

    def _held(self, job: Job) -> QuerySet[Row]:
        return self._rows(pk=job.pk, status=RUNNING, claim=job.claim)

    def _rows(self, **conditions: Any) -> QuerySet[Row]:
        return self.model._default_manager.filter(**conditions)
