"""Queues maps and chooses the next to draw. The queue is the table of explanations."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from diagnosis.exceptions import Conflict
from diagnosis.models import Analysis, Field, Result, Slide
from diagnosis.vision.analysis import INFECTED
from labsite import extras, jobs
from labsite.processes import children
from labsite.processes.claims import Claims
from xai import lock
from xai.attribution.methods import DEFAULT, METHODS, NEED_GRADIENTS
from xai.models import Explanation

Status = Explanation.Status

MAX_ATTEMPTS = 3
# A claim this old is taken for dead. If its explainer does finish, the map is still kept.
CLAIM_LIFE = timedelta(seconds=30)
claims = Claims(Explanation, (timedelta(0),) * (MAX_ATTEMPTS - 1), CLAIM_LIFE)


class Undrawable(Exception):
    def __init__(self, failure: str) -> None:
        super().__init__(failure)
        self.failure = failure


def available_methods() -> list[str]:
    return [method for method in METHODS if extras.has_learn() or method not in NEED_GRADIENTS]


def plan_ahead(field: Field, analysis: Analysis, **signal: Any) -> None:
    """Keep the slide's likeliest suspects in the queue, as its fields are analysed."""
    most = settings.SMEARLAB_EXPLAIN_AHEAD
    suspects = [index for index, cell in enumerate(analysis.model_cells) if cell.label == INFECTED]
    if not (most and suspects and field.priority == Field.Priority.PATIENT):
        return
    rows = [_wanted(analysis, index, DEFAULT) for index in suspects]
    Explanation.objects.bulk_create(sorted(rows, key=lambda row: -row.p_infected)[:most])
    ranked = _unasked(field.slide_id).order_by("-p_infected", "pk").values_list("pk", flat=True)
    Explanation.objects.filter(pk__in=list(ranked[most:]), status=Status.QUEUED).delete()


def call_off(result: Result, **signal: Any) -> None:
    """Drop the maps that were planned ahead for a slide that is now signed."""
    _unasked(result.slide_id).filter(status=Status.QUEUED).delete()


@transaction.atomic
def ask(cells: Sequence[tuple[Analysis, int]], methods: Sequence[str]) -> None:
    """Put these maps at the head of the queue, in this order. A failed one is tried again."""
    if not set(methods) <= set(available_methods()):
        raise Conflict("needs_learn", str(extras.NEEDS_LEARN))
    fields = Field.objects.filter(analysis__in={analysis.pk for analysis, _ in cells})
    # An erasure holds the slide, so no row can be added behind it.
    for slide_id in sorted(set(fields.values_list("slide", flat=True))):
        Slide.objects.locked(slide_id)
    present = set(fields.values_list("analysis", flat=True))
    now = timezone.now()
    rows = [
        _wanted(analysis, index, method)
        for analysis, index in dict.fromkeys(cells)
        for method in dict.fromkeys(methods)
        if analysis.pk in present
    ]
    for place, row in enumerate(rows):
        row.asked_at = now - timedelta(microseconds=place)
    Explanation.objects.bulk_create(
        rows,
        update_conflicts=True,
        update_fields=["asked_at"],
        unique_fields=["analysis", "cell", "method"],
    )
    asked = Explanation.objects.filter(pk__in=[row.pk for row in rows])
    asked.filter(status=Status.FAILED).update(
        status=Status.QUEUED, status_at=now, attempts=0, failure=""
    )
    if asked.filter(status=Status.QUEUED).exists():
        jobs.send("worker.explain_waiting")


def waiting() -> QuerySet[Explanation]:
    return Explanation.objects.filter(status__in=[Status.QUEUED, Status.RUNNING])


def next_in_line() -> Explanation | None:
    """What was asked for last, since a reviewer moves on. Then slides that are wholly analysed."""
    queued = Explanation.objects.filter(status=Status.QUEUED)
    unfinished = Field.objects.filter(
        slide=OuterRef("analysis__field__slide"), status__in=Field.WAITING
    )
    return (
        queued.filter(asked_at__isnull=False).order_by("-asked_at").first()
        or queued.filter(~Exists(unfinished), asked_at=None).order_by("pk").first()
    )


def store(row: Explanation, **findings: Any) -> None:
    """Keep the first map that arrives. That of an erased patient has no row to go to."""
    unfinished = Explanation.objects.filter(pk=row.pk).exclude(status=Status.DONE)
    unfinished.update(status=Status.DONE, status_at=timezone.now(), failure="", **findings)


def sweep() -> None:
    """Take back the claims of dead explainers, and start one if there is work and none is alive."""
    for row in claims.dead():
        claims.retry_or_fail(row, failure=Explanation.Failure.KILLED)
    if next_in_line() and not lock.is_held():
        children.start_module("xai")


def _wanted(analysis: Analysis, index: int, method: str) -> Explanation:
    return Explanation(
        site_id=analysis.site_id,
        analysis=analysis,
        cell=index,
        method=method,
        p_infected=analysis.model_cells[index].p_infected,
    )


def _unasked(slide_id: int) -> QuerySet[Explanation]:
    return Explanation.objects.filter(analysis__field__slide=slide_id, asked_at=None)
