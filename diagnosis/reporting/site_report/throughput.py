"""Slides in and out: how many, with what outcome, how fast, and how many are left."""

from collections import Counter, defaultdict
from datetime import date

import numpy as np
from django.db.models import Count, Min, Q, QuerySet
from numpy.typing import ArrayLike

from diagnosis.films import RAPID_OUTCOMES
from diagnosis.models import Result, Slide
from diagnosis.quality import cross_checks
from diagnosis.reporting import summaries, turnaround
from diagnosis.reporting.period import Period
from diagnosis.reporting.shares import share
from diagnosis.reporting.site_report.figures import Step, Throughput, Waiting
from diagnosis.reporting.summaries import SlideGroup
from labsite.models import Site


def measure(
    site: Site, period: Period, groups: list[SlideGroup], received: dict[date, int]
) -> tuple[Throughput, list[Step]]:
    """Work out the figures of the whole period, and of each of its steps."""
    counts = _counts(received, groups, period)
    signed = summaries.of_slides().filter(site=site)
    timed = summaries.timed().filter(site=site).values_list("minutes", flat=True)
    waiting = (
        _slides(site).filter(created_at__lt=period.opens_at).count()
        - signed.filter(signed_at__lt=period.opens_at).count()
    )
    today = period.today
    steps: list[Step] = []
    all_minutes = []
    for key, step in period.steps().items():
        minutes = np.fromiter(timed.filter(step.holds("signed_at")).iterator(10_000), float)
        all_minutes.append(minutes)
        waiting += counts[key]["received"] - counts[key]["slides"]
        figures = _figures(counts[key], minutes, waiting if step.start <= today else None)
        steps.append({"start": step.start, "end": step.end, **figures})
    total: Counter[str] = sum(counts.values(), Counter())
    backlog = waiting if period.start <= today else None
    return _figures(total, np.concatenate(all_minutes), backlog), steps


def received_by_day(site: Site, period: Period) -> dict[date, int]:
    return period.count_by_day(_slides(site), "created_at")


def species(groups: list[SlideGroup]) -> dict[str, int]:
    found: Counter[str] = Counter()
    for group in sorted(groups, key=lambda group: group.species):
        if group.species:
            found[group.species] += group.sums["slides"]
    return dict(found.most_common())


def waiting_now(site: Site) -> Waiting:
    unsigned = Q(result=None)
    # By their ids, or SQLite would go through all the site's slides.
    queue = Slide.objects.filter(pk__in=Slide.objects.filter(site=site).in_queue().values("pk"))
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


def _slides(site: Site) -> QuerySet[Slide]:
    """The site's requests, without those that a rapid test alone answered."""
    rapid_tests = Result.objects.filter(site=site, outcome__in=RAPID_OUTCOMES)
    return Slide.objects.clinical().filter(site=site).exclude(result__in=rapid_tests.values("pk"))


def _counts(
    received: dict[date, int], groups: list[SlideGroup], period: Period
) -> dict[date, Counter[str]]:
    counts: dict[date, Counter[str]] = defaultdict(Counter)
    for day, count in received.items():
        counts[period.step_start(day)]["received"] += count
    for group in groups:
        counts[group.step].update(group.sums)
        counts[group.step][group.outcome] += group.sums["slides"]
    return counts


def _figures(counts: Counter[str], minutes: ArrayLike, backlog: int | None) -> Throughput:
    return Throughput(
        received=counts["received"],
        signed=counts["slides"],
        positive=counts["positive"],
        none_seen=counts["none_seen"],
        inconclusive=counts["inconclusive"],
        urgent=counts["urgent"],
        manual=counts["manual"],
        thin_only=counts["thin_only"],
        amended=counts["amended"],
        positivity=share(counts["positive"], counts["positive"] + counts["none_seen"]),
        turnaround=turnaround.summarise(minutes),
        backlog=backlog,
    )
