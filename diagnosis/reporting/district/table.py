"""A month's figures for each overseen site, in a fixed number of queries."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

from django.db.models import Count, Min, OuterRef, Q, QuerySet, Subquery
from django.http import HttpResponse

from diagnosis.films import NOT_REACTIVE, RAPID_OUTCOMES, REACTIVE
from diagnosis.models import Outcome, Slide
from diagnosis.quality.models import Comparison
from diagnosis.reporting import summaries, turnaround
from diagnosis.reporting.models import SlideSummary
from diagnosis.reporting.period import Period
from diagnosis.reporting.shares import Share, share
from diagnosis.reporting.spreadsheet import Cell, csv_response
from diagnosis.reporting.turnaround import Turnaround
from labsite import access
from labsite.models import AuditEntry, Role, Site, User

CSV_HEADER = (
    "site",
    "name",
    "month",
    "tested",
    "positive",
    "inconclusive",
    "positivity_percent",
    "turnaround_median_minutes",
    "turnaround_p90_minutes",
    "backlog",
    "oldest_received_at",
    "readings_agreed",
    "readings_compared",
    "last_activity_at",
    "rapid_tests_alone",
    "rapid_tests_reactive",
)


class Figures(TypedDict):
    # Slides first signed in the month, follow-ups included.
    tested: int
    positive: int
    inconclusive: int
    positivity: Share
    # Valid rapid tests that were reported alone.
    rapid_tests_alone: int
    rapid_tests_reactive: int
    agreement: Share
    # As of now, whatever the month.
    backlog: int


class SiteFigures(Figures):
    site: str
    name: str
    is_demo: bool
    time_zone: str
    turnaround: Turnaround
    oldest_received_at: datetime | None
    last_activity_at: datetime | None


class DistrictTable(TypedDict):
    month: str
    sites: list[SiteFigures]
    # Without demo sites.
    total: Figures


def overseen(user: User) -> QuerySet[Site]:
    """The sites where `user` is an admin, or all of them for the network admin."""
    return (
        Site.objects.all() if access.is_network_admin(user) else access.sites_for(user, Role.ADMIN)
    )


def build(user: User, day: date) -> DistrictTable:
    """The table of the month that holds `day`, which each site begins by its own clock."""
    by_people = AuditEntry.objects.filter(site=OuterRef("pk"), actor__isnull=False)
    sites = list(overseen(user).annotate(last_activity_at=Subquery(by_people.values("at")[:1])))
    ids = [site.pk for site in sites]
    in_month = _in_month(sites, day, "signed_at")
    signed = SlideSummary.objects.filter(in_month)
    queue = Slide.objects.filter(site__in=ids, result=None).in_queue().values_list("site")
    waiting = {pk: rest for pk, *rest in queue.annotate(Count("pk"), Min("created_at"))}
    counts = _counts(signed, Comparison.objects.filter(_in_month(sites, day, "at")))
    for pk, (backlog, _oldest) in waiting.items():
        counts[pk]["backlog"] = backlog
    minutes: dict[int, list[Any]] = defaultdict(list)
    for pk, each in summaries.timed().filter(in_month).values_list("site", "minutes"):
        minutes[pk].append(each)
    rows: list[SiteFigures] = [
        {
            "site": site.code,
            "name": site.name,
            "is_demo": site.is_demo,
            "time_zone": site.time_zone,
            **_figures(counts[site.pk]),
            "turnaround": turnaround.summarise(minutes[site.pk]),
            "oldest_received_at": waiting[site.pk][1] if site.pk in waiting else None,
            "last_activity_at": site.last_activity_at,
        }
        for site in sites
    ]
    total: Counter[str] = sum((counts[site.pk] for site in sites if not site.is_demo), Counter())
    return DistrictTable(month=f"{day:%Y-%m}", sites=rows, total=_figures(total))


def response(table: DistrictTable) -> HttpResponse:
    return csv_response(f"district-{table['month']}.csv", CSV_HEADER, _csv_rows(table))


def _csv_rows(table: DistrictTable) -> Iterator[list[Cell]]:
    """One row for each site, with times by that site's clock."""
    for row in table["sites"]:
        oldest, last = (
            moment and moment.astimezone(ZoneInfo(row["time_zone"])).replace(tzinfo=None)
            for moment in (row["oldest_received_at"], row["last_activity_at"])
        )
        yield [
            f"{row['site']} (DEMO)" if row["is_demo"] else row["site"],
            row["name"],
            date.fromisoformat(f"{table['month']}-01"),
            row["tested"],
            row["positive"],
            row["inconclusive"],
            row["positivity"]["percent"],
            row["turnaround"]["median_minutes"],
            row["turnaround"]["p90_minutes"],
            row["backlog"],
            oldest,
            row["agreement"]["part"],
            row["agreement"]["whole"],
            last,
            row["rapid_tests_alone"],
            row["rapid_tests_reactive"],
        ]


def _in_month(sites: Sequence[Site], day: date, column: str) -> Q:
    by_zone = defaultdict(list)
    for site in sites:
        by_zone[site.zone].append(site)
    matches = Q(pk__in=[])
    for alike in by_zone.values():
        matches |= Q(site__in=alike) & Period.month(day, alike[0]).holds(column)
    return matches


def _counts(signed: QuerySet[SlideSummary], compared: QuerySet[Comparison]) -> dict[int, Any]:
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for pk, outcome, n in signed.values_list("site", "outcome").annotate(Count("pk")):
        counts[pk].update({"tested": n * (outcome not in RAPID_OUTCOMES), outcome: n})
    for pk, agrees, n in (
        compared.exclude(slide__state__in=Slide.CANCELLED)
        .values_list("site", "agrees")
        .annotate(Count("pk"))
    ):
        counts[pk].update({"compared": n, "agreed": n * agrees})
    return counts


def _figures(counts: Counter[str]) -> Figures:
    positive = counts[Outcome.POSITIVE]
    return Figures(
        tested=counts["tested"],
        positive=positive,
        inconclusive=counts[Outcome.INCONCLUSIVE],
        positivity=share(positive, positive + counts[Outcome.NONE_SEEN]),
        rapid_tests_alone=counts[REACTIVE] + counts[NOT_REACTIVE],
        rapid_tests_reactive=counts[REACTIVE],
        agreement=share(counts["agreed"], counts["compared"]),
        backlog=counts["backlog"],
    )
