"""Slides in and out: how many, with what outcome, how fast, and how many are left."""

from collections import Counter, defaultdict
from datetime import date, timedelta
from statistics import fmean
from typing import Any

from django.db.models import Count, DurationField, ExpressionWrapper, F, Min, Q, QuerySet, Window
from django.db.models.functions import RowNumber, Trunc
from django.utils import timezone

from diagnosis.models import Outcome, Result, Slide
from diagnosis.quality import cross_checks
from diagnosis.reporting import signed
from diagnosis.reporting.period import Period
from diagnosis.reporting.signed import Alike
from diagnosis.reporting.site_report.figures import Step, Throughput, Turnaround, Waiting, share
from labsite.models import Site

TIME_TO_SIGN = ExpressionWrapper(F("signed_at") - F("slide__created_at"), DurationField())
UNDEFINED = Turnaround(median_minutes=None, p90_minutes=None)


def measure(site: Site, period: Period, groups: list[Alike]) -> tuple[Throughput, list[Step]]:
    """For the whole period, and for each of its steps."""
    slides, results = Slide.objects.clinical().filter(site=site), signed.within(site, period)
    counts = _counts(slides.filter(period.holds("created_at")), groups, period)
    turnarounds = _turnarounds(results, period.step_of("signed_at"))
    waiting = (
        slides.filter(created_at__lt=period.opens_at).count()
        - signed.first_results(site).filter(signed_at__lt=period.opens_at).count()
    )
    today = timezone.localdate(None, period.zone)
    steps: list[Step] = []
    for key, (start, end) in period.steps().items():
        waiting += counts[key]["received"] - counts[key]["signed"]
        backlog = waiting if start <= today else None
        figures = _figures(counts[key], turnarounds.get(key, UNDEFINED), backlog)
        steps.append({"start": start, "end": end, **figures})
    overall = _turnarounds(results, None).get(None, UNDEFINED)
    total: Counter[str] = sum(counts.values(), Counter())
    return _figures(total, overall, waiting if period.start <= today else None), steps


def species(groups: list[Alike]) -> dict[str, int]:
    found: Counter[str] = Counter()
    for group in sorted(groups, key=lambda group: group.species):
        if group.outcome == Outcome.POSITIVE:
            found["mixed" if len(group.species) > 1 else group.species[0]] += group.slides
    return dict(found.most_common())


def waiting_now(site: Site) -> Waiting:
    unsigned = Q(result=None)
    queue = Slide.objects.filter(site=site).in_queue()
    found = queue.aggregate(
        unsigned=Count("pk", filter=unsigned),
        oldest=Min("created_at", filter=unsigned),
        amendments=Count("pk", filter=~unsigned),
    )
    return Waiting(
        unsigned=found["unsigned"],
        oldest_received_at=found["oldest"],
        amendments=found["amendments"],
        cross_checks=cross_checks.waiting(site).count(),
    )


def _counts(
    received: QuerySet[Slide], groups: list[Alike], period: Period
) -> dict[date, Counter[str]]:
    counts: dict[date, Counter[str]] = defaultdict(Counter)
    for key, count in received.values_list(period.step_of("created_at")).annotate(Count("pk")):
        counts[key]["received"] = count
    for group in groups:
        applies = {
            "signed": True,
            group.outcome: True,
            "urgent": group.urgent,
            "manual": group.method == "manual",
            "amended": group.status == Result.Status.AMENDED,
        }
        counts[group.step].update({name: group.slides for name in applies if applies[name]})
    return counts


def _turnarounds(results: QuerySet[Result], step: Trunc | None) -> dict[date | None, Turnaround]:
    """The database ranks the slides, and returns only those at the middle and the 90th centile."""
    size = F("size")
    ranked = results.annotate(
        elapsed=TIME_TO_SIGN,
        rank=Window(RowNumber(), partition_by=step, order_by=TIME_TO_SIGN.asc()),
        size=Window(Count("*"), partition_by=step),
    ).filter(Q(rank=(size + 1) / 2) | Q(rank=(size + 2) / 2) | Q(rank=(9 * size + 9) / 10))
    columns: list[Any] = ["size", "rank", "elapsed"]
    if step:
        ranked = ranked.annotate(step=step)
        columns.append("step")
    groups: dict[tuple[date | None, int], dict[int, float]] = defaultdict(dict)
    for row in ranked.values(*columns):
        groups[row.get("step"), row["size"]][row["rank"]] = row["elapsed"] / timedelta(minutes=1)
    return {
        key: Turnaround(
            median_minutes=fmean([at[(n + 1) // 2], at[(n + 2) // 2]]),
            p90_minutes=at[(9 * n + 9) // 10],
        )
        for (key, n), at in groups.items()
    }


def _figures(counts: Counter[str], turnaround: Turnaround, backlog: int | None) -> Throughput:
    return Throughput(
        received=counts["received"],
        signed=counts["signed"],
        positive=counts["positive"],
        none_seen=counts["none_seen"],
        inconclusive=counts["inconclusive"],
        urgent=counts["urgent"],
        manual=counts["manual"],
        amended=counts["amended"],
        positivity=share(counts["positive"], counts["positive"] + counts["none_seen"]),
        turnaround=turnaround,
        backlog=backlog,
    )
