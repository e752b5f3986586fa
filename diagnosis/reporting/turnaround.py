"""The time from a slide's registration to its first signed result."""

from collections import defaultdict
from datetime import timedelta
from statistics import median
from typing import Any, TypedDict

from django.db.models import DurationField, ExpressionWrapper, F, QuerySet
from django.db.models.expressions import Combinable

from diagnosis.films import RAPID_OUTCOMES
from diagnosis.reporting.models import SlideSummary

TIME_TO_SIGN = ExpressionWrapper(F("signed_at") - F("slide__created_at"), DurationField())
MINUTE = timedelta(minutes=1)


class Turnaround(TypedDict):
    median_minutes: float | None
    p90_minutes: float | None


def summarise(minutes: list[float]) -> Turnaround:
    """The median, and the 90th centile by nearest rank."""
    if not minutes:
        return Turnaround(median_minutes=None, p90_minutes=None)
    ranked = sorted(minutes)
    return Turnaround(
        median_minutes=median(ranked), p90_minutes=ranked[(9 * len(ranked) - 1) // 10]
    )


def minutes_by(signed: QuerySet[SlideSummary], group: Combinable) -> dict[Any, list[float]]:
    found = defaultdict(list)
    timed = signed.filter(from_paper=False).exclude(outcome__in=RAPID_OUTCOMES)
    for key, elapsed in timed.values_list(group, TIME_TO_SIGN):
        found[key].append(elapsed / MINUTE)
    return found
