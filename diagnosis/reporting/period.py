"""A run of whole days in a site's time zone, and the steps in which it is charted."""

from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import chain, pairwise
from typing import Any, Self

from dateutil.relativedelta import MO, relativedelta
from django.db import connection
from django.db.models import DateTimeField, Func, IntegerField, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.exceptions import Refused
from labsite.models import Site

YEARS = range(2000, 2101)
DAY = timedelta(days=1)
DAYS_AT_ONCE = 400

# For each step: the longest period that takes it, the way back to its first day, and its length.
STEPS = {
    "day": (timedelta(days=62), relativedelta(), relativedelta(days=1)),
    "week": (timedelta(weeks=27), relativedelta(weekday=MO(-1)), relativedelta(weeks=1)),
    "month": (timedelta(days=5 * 366), relativedelta(day=1), relativedelta(months=1)),
    "year": (timedelta.max, relativedelta(month=1, day=1), relativedelta(years=1)),
}


@dataclass(frozen=True)
class Period:
    """Both days are included."""

    start: date
    end: date
    site: Site

    def __post_init__(self) -> None:
        if self.start.year not in YEARS or self.end.year not in YEARS:
            message = _("Give dates from the year %(first)d to %(last)d.")
            raise Refused("invalid_period", message % {"first": YEARS[0], "last": YEARS[-1]})
        if self.end < self.start:
            raise Refused("invalid_period", _("The period ends before it starts."))

    @classmethod
    def month(cls, day: date, site: Site) -> Self:
        """The calendar month that holds `day`."""
        return cls(day.replace(day=1), day + relativedelta(day=31), site)

    @classmethod
    def week(cls, day: date, site: Site) -> Self:
        """The ISO week that holds `day`, from Monday to Sunday."""
        monday = day - day.weekday() * DAY
        return cls(monday, monday + 6 * DAY, site)

    @property
    def today(self) -> date:
        return timezone.localdate(None, self.site.zone)

    @property
    def is_over(self) -> bool:
        return self.end < self.today

    @property
    def opens_at(self) -> datetime:
        return self.site.start_of(self.start)

    @property
    def closes_at(self) -> datetime:
        return self.site.start_of(self.end + DAY)

    @property
    def step(self) -> str:
        length = self.end + DAY - self.start
        return next(name for name, (longest, *_rest) in STEPS.items() if length <= longest)

    def holds(self, column: str) -> Q:
        return Q(**{f"{column}__gte": self.opens_at, f"{column}__lt": self.closes_at})

    def count_by_day(self, rows: QuerySet[Any], column: str) -> dict[date, int]:
        """Count the rows on each day that has any.

        Each day is counted in an index. Grouping would sort the rows, and SQLite would call Python
        for each one's date.
        """
        opens, closes = (RawSQL(f"days.column{n}", (), DateTimeField()) for n in (1, 2))
        of_day = rows.filter(**{f"{column}__gte": opens, f"{column}__lt": closes}).order_by()
        count = Func(template="COUNT(*)", output_field=IntegerField())
        sql, params = of_day.values_list(count).query.sql_with_params()
        days = [self.start + n * DAY for n in range((self.end - self.start).days + 2)]
        starts = [connection.ops.adapt_datetimefield_value(self.site.start_of(day)) for day in days]
        spans, counts = list(pairwise(starts)), []
        with connection.cursor() as cursor:
            for first in range(0, len(spans), DAYS_AT_ONCE):
                some = spans[first : first + DAYS_AT_ONCE]
                values = ", ".join(["(%s, %s)"] * len(some))
                cursor.execute(
                    f"SELECT ({sql}) FROM (VALUES {values}) AS days ORDER BY days.column1",
                    [*params, *chain.from_iterable(some)],
                )
                counts += cursor.fetchall()
        return {day: n for day, (n,) in zip(days[:-1], counts, strict=True) if n}

    def step_start(self, day: date) -> date:
        """The key in `steps` of the step that holds a day."""
        return day + STEPS[self.step][1]

    def steps(self) -> dict[date, Self]:
        """Each step's part of the period, by the day on which the whole step begins."""
        length = STEPS[self.step][2]
        found, day = {}, self.step_start(self.start)
        while day <= self.end:
            found[day] = replace(
                self, start=max(day, self.start), end=min(day + length - DAY, self.end)
            )
            day += length
        return found
