"""What waits for the workers, and whether they are there. All of it comes from the database."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Min, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from continual import runs
from continual.models import Run
from diagnosis.models import Field
from labsite.models import Heartbeat, Site
from xai import jobs as explanations
from xai.models import Explanation

RECENT = timedelta(hours=24)
# Only a patient's photo is ever late: all else gives way to those.
LATE = timedelta(minutes=5)


@dataclass(frozen=True)
class Queue:
    name: str
    label: str
    waiting: int
    oldest_at: datetime | None
    recent_failures: int

    @property
    def is_late(self) -> bool:
        since = self.oldest_at
        return self.name == "analysis" and since is not None and timezone.now() - since > LATE


@dataclass(frozen=True)
class Worker:
    queue: str
    label: str
    seen_at: datetime | None

    @property
    def is_alive(self) -> bool:
        return Heartbeat.is_recent(self.seen_at)


def queues(site: Site | None = None) -> list[Queue]:
    """Count the waiting and failed jobs of one site, or of the whole server."""
    own, recently = {"site": site} if site else {}, timezone.now() - RECENT

    def queue(
        name: str, label: str, waiting: QuerySet[Any], since: str, failed: QuerySet[Any]
    ) -> Queue:
        found = waiting.filter(**own).aggregate(waiting=Count("pk"), oldest_at=Min(since))
        return Queue(name, label, **found, recent_failures=failed.filter(**own).count())

    def of_fields(name: str, label: str, priority: Field.Priority) -> Queue:
        fields = Field.objects.filter(priority=priority)
        failed = fields.filter(status=Field.Status.FAILED, status_at__gt=recently)
        # By their ids, which an index gives. SQLite takes half of all fields to be waiting.
        waiting = Field.objects.filter(pk__in=fields.filter(status__in=Field.WAITING).values("pk"))
        return queue(name, label, waiting, "created_at", failed)

    failed_maps = Explanation.objects.filter(
        status=Explanation.Status.FAILED, status_at__gt=recently
    )
    failed_runs = Run.objects.filter(state=Run.State.FAILED, finished_at__gt=recently)
    return [
        of_fields("analysis", _("Patients’ fields"), Field.Priority.PATIENT),
        of_fields("import", _("Imported fields"), Field.Priority.IMPORT),
        queue("explanation", _("Explanations"), explanations.waiting(), "status_at", failed_maps),
        queue("training", _("Training runs"), runs.in_progress(), "created_at", failed_runs),
    ]


def workers() -> list[Worker]:
    seen = dict(Heartbeat.objects.values_list("queue", "seen_at"))
    labels = {
        "analysis": _("Analysis worker"),
        "explanation": _("Explanation worker"),
        "training": _("Training and backup worker"),
    }
    return [Worker(queue, label, seen.get(queue)) for queue, label in labels.items()]
