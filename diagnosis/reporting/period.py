"""A run of whole days in a site's time zone, and the steps in which it is charted."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Self

from dateutil.relativedelta import MO, relativedelta
from django.db.models import DateField, Q
from django.db.models.functions import Trunc
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.exceptions import Refused
from labsite.models import Site

YEARS = range(2000, 2101)
DAY = timedelta(days=1)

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

    def step_of(self, column: str) -> Trunc:
        """In the database, the key in `steps` of the step that holds a moment."""
        return Trunc(column, self.step, output_field=DateField(), tzinfo=self.site.zone)

    def step_start(self, day: date) -> date:
        """The key in `steps` of the step that holds a day."""
        return day + STEPS[self.step][1]

    def steps(self) -> dict[date, tuple[date, date]]:
        """Each step's first and last day within the period, by the day on which it begins."""
        length = STEPS[self.step][2]
        found, day = {}, self.step_start(self.start)
        while day <= self.end:
            found[day] = (max(day, self.start), min(day + length - DAY, self.end))
            day += length
        return found
