"""Slides in and out: how many, with what outcome, how fast, and how many are left."""

from collections import Counter, defaultdict
from datetime import date
from itertools import chain

from django.db.models import Count, Min, Q, QuerySet
from django.db.models.functions import TruncDate

from diagnosis.films import RAPID_OUTCOMES
from diagnosis.models import Result, Slide
from diagnosis.quality import cross_checks
from diagnosis.reporting import summaries, turnaround
from diagnosis.reporting.models import SlideSummary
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
    minutes = turnaround.minutes_by(
        summaries.within(site, period).filter(slide__site=site), period.step_of("signed_at")
    )
    signed = SlideSummary.objects.filter(site=site).exclude(outcome__in=RAPID_OUTCOMES)
    waiting = (
        _slides(site).filter(created_at__lt=period.opens_at).count()
        - signed.filter(signed_at__lt=period.opens_at).count()
    )
    today = period.today
    steps: list[Step] = []
    for key, (start, end) in period.steps().items():
        waiting += counts[key]["received"] - counts[key]["slides"]
        figures = _figures(counts[key], minutes[key], waiting if start <= today else None)
        steps.append({"start": start, "end": end, **figures})
    total: Counter[str] = sum(counts.values(), Counter())
    all_minutes = list(chain.from_iterable(minutes.values()))
    return _figures(total, all_minutes, waiting if period.start <= today else None), steps


def received_by_day(site: Site, period: Period) -> dict[date, int]:
    slides = _slides(site).filter(period.holds("created_at"))
    return dict(slides.values_list(TruncDate("created_at", tzinfo=site.zone)).annotate(Count("pk")))


def species(groups: list[SlideGroup]) -> dict[str, int]:
    found: Counter[str] = Counter()
    for group in sorted(groups, key=lambda group: group.species):
        if group.species:
            found[group.species] += group.sums["slides"]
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


def _figures(counts: Counter[str], minutes: list[float], backlog: int | None) -> Throughput:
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
