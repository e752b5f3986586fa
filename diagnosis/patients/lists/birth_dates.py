"""Dates of birth and ages, as people type them. Nothing that has two readings is guessed."""

import re
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from dateutil.relativedelta import relativedelta
from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from diagnosis.exceptions import Refused
from diagnosis.patients.lists.headings import plain
from diagnosis.patients.lists.spreadsheets import Cell

OLDEST = 120
MONTHS = (
    "jan january janv janvier",
    "feb february fev fevr fevrier",
    "mar march mars",
    "apr april avr avril",
    "may mai",
    "jun june juin",
    "jul july juil juillet",
    "aug august aou aout",
    "sep sept september septembre",
    "oct october octobre",
    "nov november novembre",
    "dec december decembre",
)
MONTH_NUMBERS = {name: number for number, names in enumerate(MONTHS, 1) for name in names.split()}
MONTHS_IN = {
    **dict.fromkeys(("y", "yr", "yrs", "year", "years", "a", "an", "ans"), 12),
    **dict.fromkeys(("m", "mo", "mos", "mth", "mths", "month", "months", "mois"), 1),
}
# A time in another zone may fall on another day, so only UTC's midnight may name its zone.
TIME = re.compile(
    r"[T, ]+(\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?|00:00(:00(\.0+)?)?(Z|\+00:?00))$", re.IGNORECASE
)
LONGEST = 60


class DateOrder(models.TextChoices):
    DAY_FIRST = "dmy", gettext_lazy("Day first: 01/02/1990 is 1 February")
    MONTH_FIRST = "mdy", gettext_lazy("Month first: 01/02/1990 is 2 January")


class Birth(NamedTuple):
    on: date
    is_estimate: bool = False


def order_shown_by(values: Iterable[Cell]) -> str:
    """The order in which alone a column's dates all make sense, if there is one."""
    orders = set()
    for value in values:
        match _words(value):
            case [a, b, year] if _is_short(a) and _is_short(b) and year.isdecimal():
                if int(a) > 12 >= int(b):
                    orders.add(DateOrder.DAY_FIRST.value)
                elif int(b) > 12 >= int(a):
                    orders.add(DateOrder.MONTH_FIRST.value)
    return orders.pop() if len(orders) == 1 else ""


def from_date(value: Cell, order: str, today: date) -> Birth:
    birth = Birth(value) if isinstance(value, date) else _parse(value, order, today)
    if birth.on > today:
        raise _refusal(_("The date of birth “%(value)s” is in the future."), value)
    if relativedelta(today, birth.on).years > OLDEST:
        raise _refusal(_("The date of birth “%(value)s” is too long ago."), value)
    return birth


def from_age(value: Cell, today: date, *, in_months: bool = False) -> Birth:
    found = re.fullmatch(r"(\d{1,4}(?:[.,]\d\d?)?) ?([a-z]*)\.?", str(value).lower())
    unit = found and MONTHS_IN.get(found[2] or ("m" if in_months else "y"))
    if found and unit:
        months = round(float(found[1].replace(",", ".")) * unit)
        if months <= 12 * OLDEST:
            return Birth(today - relativedelta(months=months), is_estimate=True)
    raise _refusal(_("“%(value)s” is not an age. Write it as 34, or as 8 months."), value)


def _words(value: Cell) -> list[str]:
    text = str(value)
    if len(text) > LONGEST:
        return []
    text = re.sub(r"(?<=\d)(st|nd|rd|th|er)\b", "", plain(TIME.sub("", text)))
    return re.findall(r"\d+|[^\d ]+", text)


def _is_short(word: str) -> bool:
    return word.isdecimal() and len(word) <= 2


def _is_year(word: str) -> bool:
    return word.isdecimal() and len(word) == 4


def _parse(text: str, order: str, today: date) -> Birth:
    try:
        match _words(text):
            case [year] if _is_year(year):
                middle = date(int(year), 7, 1)
                return Birth(min(middle, today) if middle.year == today.year else middle, True)
            case [digits] if re.fullmatch(r"(19|20)\d\d[01]\d{3}", digits):
                return Birth(date(int(digits[:4]), int(digits[4:6]), int(digits[6:])))
            case [year, month, day] if _is_year(year):
                return Birth(date(int(year), MONTH_NUMBERS.get(month) or int(month), int(day)))
            case [day, month, year] if month in MONTH_NUMBERS:
                return Birth(date(_year(year, text, today), MONTH_NUMBERS[month], int(day)))
            case [month, day, year] if month in MONTH_NUMBERS:
                return Birth(date(_year(year, text, today), MONTH_NUMBERS[month], int(day)))
            case [a, b, year] if _is_short(a) and _is_short(b):
                return Birth(_in_order(int(a), int(b), _year(year, text, today), order, text))
    except (ValueError, OverflowError):
        pass
    raise _refusal(_("“%(value)s” is not a date. Write it as 1990-03-25."), text)


def _year(word: str, text: str, today: date) -> int:
    if _is_year(word):
        return int(word)
    if not _is_short(word):
        raise ValueError(word)
    # Up to 31 it might be a day, and up to this year's it might be of either century.
    if int(word) > max(31, today.year % 100):
        return 1900 + int(word)
    raise _refusal(_("The year of “%(value)s” is ambiguous. Write it with four digits."), text)


def _in_order(a: int, b: int, year: int, order: str, text: str) -> date:
    if not order and a != b and 1 <= a <= 12 and 1 <= b <= 12:
        message = _(
            "The date “%(value)s” is ambiguous. Say whether the day or the month comes first, "
            "or write it as %(one)s or %(other)s."
        )
        readings = {"value": text, "one": date(year, b, a), "other": date(year, a, b)}
        raise Refused("date_order", message % readings)
    day_first = order == DateOrder.DAY_FIRST if order else a > 12
    if order and (b if day_first else a) > 12 >= (a if day_first else b):
        message = _("The date “%(value)s” is not in the chosen order. Write it as 1990-03-25.")
        raise Refused("date_order", message % {"value": text})
    return date(year, b, a) if day_first else date(year, a, b)


def _refusal(message: str, value: Cell) -> Refused:
    return Refused("born_on", message % {"value": str(value)[:LONGEST]})
