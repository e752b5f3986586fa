"""The plain data of a site's report. A figure that is undefined is None, never zero."""

from datetime import date, datetime
from typing import TypedDict

from diagnosis.reporting.shares import Share
from diagnosis.reporting.turnaround import Turnaround


class Throughput(TypedDict):
    received: int
    signed: int
    positive: int
    none_seen: int
    inconclusive: int
    urgent: int
    manual: int
    thin_only: int
    amended: int
    positivity: Share
    turnaround: Turnaround
    # At the end of the last day. None for days to come.
    backlog: int | None


class Step(Throughput):
    start: date
    end: date


class Waiting(TypedDict):
    """At the moment of the report, whatever its period."""

    unsigned: int
    oldest_received_at: datetime | None
    amendments: int
    cross_checks: int


class Images(TypedDict):
    rejected: Share
    reasons: dict[str, int]


class StainLog(TypedDict):
    """Of the days on which slides were received, those with an entry in the stain log."""

    days_logged: Share
    days_missing: list[date]
    # Entries with a pH out of range or a poor control slide.
    problems: int


class Agreement(TypedDict):
    overall: Share
    detection: Share
    species: Share
    density: Share
    kappa: float | None


class Pair(Agreement):
    readers: list[str]


class ReaderAgainstReader(TypedDict):
    all: Agreement
    second: Agreement
    cross_check: Agreement
    pairs: list[Pair]


class SiteReport(TypedDict):
    site: str
    is_demo: bool
    time_zone: str
    start: date
    end: date
    # "day", "week", "month" or "year"
    step: str
    totals: Throughput
    steps: list[Step]
    # Positive slides by species, or "mixed".
    species: dict[str, int]
    waiting: Waiting
    images: Images
    stain_log: StainLog
    readers: ReaderAgainstReader
