"""The age bands of a site's reports, as its ministry's form draws them."""

import re
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import NamedTuple, Self

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

DEFAULT = "5, 15"
MOST_BANDS = 12
# The name under which patients with no age are counted.
UNKNOWN = "unknown"
# Each unit's suffix and its length in days. Years have no suffix.
DAYS_IN = {"d": 1, "m": 365.25 / 12, "": 365.25}


class Age(NamedTuple):
    amount: int
    unit: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read 5, 6m or 29d. Raises ValueError."""
        if not (match := re.fullmatch(r"([0-9]{1,3}) ?([dm]?)", text)):
            raise ValueError(f"not an age: {text}")
        return cls(int(match[1]), match[2])

    def __str__(self) -> str:
        return f"{self.amount}{self.unit}"

    def is_reached(self, born_on: date, day: date) -> bool:
        if self.unit == "d":
            return (day - born_on).days >= self.amount
        months = (
            12 * (day.year - born_on.year) + day.month - born_on.month - (day.day < born_on.day)
        )
        return months >= self.amount * (1 if self.unit == "m" else 12)

    def in_words(self) -> str:
        n = self.amount
        words = {
            "d": ngettext("%(n)d day", "%(n)d days", n),
            "m": ngettext("%(n)d month", "%(n)d months", n),
            "": ngettext("%(n)d year", "%(n)d years", n),
        }
        return words[self.unit] % {"n": n}


@dataclass(frozen=True)
class Band:
    """From the age `start` until just before the age `end`. None leaves that side open."""

    start: Age | None
    end: Age | None

    @classmethod
    def named(cls, name: str) -> Self:
        """The reverse of `name`. Raises ValueError."""
        if name.startswith("under_"):
            return cls(None, Age.parse(name.removeprefix("under_")))
        if name.startswith("from_"):
            return cls(Age.parse(name.removeprefix("from_")), None)
        first, last = map(Age.parse, name.split("_to_"))
        return cls(first, Age(last.amount + 1, last.unit))

    @property
    def name(self) -> str:
        """Such as under_5, 5_to_14 or from_15, as the API, files and DHIS2 mappings have it."""
        if self.start is None:
            return f"under_{self.end}"
        if self.end is None:
            return f"from_{self.start}"
        return f"{self.start}_to_{Age(self.end.amount - 1, self.end.unit)}"

    @property
    def label(self) -> str:
        start, end = self.start, self.end
        if start and end:
            last = Age(end.amount - 1, end.unit)
            if last.amount == 0:  # "0 years" would not be understood.
                last = Age(11, "m") if end.unit == "" else Age(30, "d")
            first = start.amount if start.unit == last.unit else start.in_words()
            return _("%(first)s to %(last)s") % {"first": first, "last": last.in_words()}
        if end:
            return _("Under %(age)s") % {"age": end.in_words()}
        return _("%(age)s and over") % {"age": start and start.in_words()}

    def holds(self, born_on: date, day: date) -> bool:
        has_begun = self.start is None or self.start.is_reached(born_on, day)
        return has_begun and not (self.end and self.end.is_reached(born_on, day))


def parse(setting: str) -> list[Band]:
    """The bands that begin at birth and at each of the setting's ages. Raises ValidationError."""
    try:
        ages = [Age.parse(each.strip()) for each in (setting or DEFAULT).lower().split(",")]
    except ValueError:
        ages = []
    days = [0, *(age.amount * DAYS_IN[age.unit] for age in ages)]
    if not 0 < len(ages) < MOST_BANDS or any(a >= b for a, b in pairwise(days)):
        message = _("Give up to %(limit)d rising ages above 0, such as 29d, 6m, 5, 15.")
        raise ValidationError(message, params={"limit": MOST_BANDS - 1})
    return [Band(*limits) for limits in pairwise([None, *ages, None])]


def label(name: str) -> str:
    return _("Age unknown") if name == UNKNOWN else Band.named(name).label
