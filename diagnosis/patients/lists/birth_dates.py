"""Dates of birth as people type them. Nothing that has two readings is guessed."""

import re
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from diagnosis.exceptions import Refused
from diagnosis.patients import ages
from diagnosis.patients.lists.spreadsheets import Cell, plain, shown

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
WEEKDAY = re.compile(
    r"^((mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|(lun|mar|mercre|jeu|vendre|same)di"
    r"|dimanche) "
)
# A time in another zone may fall on another day, so only UTC's midnight may name its zone.
TIME = re.compile(
    r"[T, ]+(\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?|00:00(:00(\.0+)?)?(Z|\+00:?00))$", re.IGNORECASE
)
ABOUT = re.compile(
    r"[~≈±?*]|\(?\b(about|approx\w*|circa|ca?|est|estim\w+|vers|env(iron)?)\b\.?\)?", re.IGNORECASE
)
OTHER_CALENDAR = re.compile(
    r"\b(e ?c|b ?s|v ?s|a ?h|b ?e|ethiop\w*|nepal\w*|bikram|hijri|hegir\w*|persian|shamsi|jalali"
    r"|buddhist|thai)\b"
)
LONGEST = 60


class DateOrder(models.TextChoices):
    DAY_FIRST = "dmy", gettext_lazy("Day first: 01/02/03 is 1 February 2003")
    MONTH_FIRST = "mdy", gettext_lazy("Month first: 01/02/03 is 2 January 2003")
    YEAR_FIRST = "ymd", gettext_lazy("Year first: 01/02/03 is 3 February 2001")


class Birth(NamedTuple):
    on: date
    is_estimate: bool = False
    # The unit that an estimate is good to, if known.
    unit: str = ""


def order_shown_by(values: Iterable[Cell]) -> str:
    """Return the order in which alone a column's dates all make sense, if there is one."""
    orders = set()
    for value in values:
        match _words(value):
            case [a, b, year] if _is_short(a) and _is_short(b) and _is_plainly_year(year):
                if int(a) > 12 >= int(b):
                    orders.add(DateOrder.DAY_FIRST.value)
                elif int(b) > 12 >= int(a):
                    orders.add(DateOrder.MONTH_FIRST.value)
    return orders.pop() if len(orders) == 1 else ""


def order_named_by(remark: str) -> str:
    """Return the order that a heading's "dd/mm/yyyy" or "jj-mm-aa" states, if it does."""
    letters = plain(remark).replace(" ", "").translate(str.maketrans("ja", "dy"))
    order = re.sub(r"(.)\1+", r"\1", letters)
    return order if order in DateOrder.values else ""


def has_short_year(value: Cell) -> bool:
    words = _words(value)
    return len(words) == 3 and not any(map(_is_year, words))


def read_birth(value: Cell, order: str, today: date) -> Birth:
    birth = Birth(value) if isinstance(value, date) else _parse(value, order, today)
    if birth.on > today:
        raise _refusal(_("The date “%(value)s” is in the future."), value)
    if ages.age_in("years", birth.on, today) > ages.MAX_YEARS:
        raise _refusal(_("The date “%(value)s” is too long ago."), value)
    return birth._replace(is_estimate=True) if ABOUT.search(str(value)) else birth


def _words(value: Cell) -> list[str]:
    text = str(value)
    if len(text) > LONGEST or re.search("[<>]", text):
        return []
    text = WEEKDAY.sub("", plain(TIME.sub("", ABOUT.sub("", text).strip())))
    return re.findall(r"\d+|[^\d ]+", re.sub(r"(?<=\d)(st|nd|rd|th|er)\b", "", text))


def _is_short(word: str) -> bool:
    return word.isdecimal() and len(word) <= 2


def _is_year(word: str) -> bool:
    return word.isdecimal() and len(word) == 4


def _is_plainly_year(word: str) -> bool:
    return _is_year(word) or (_is_short(word) and int(word) > 31)


def _parse(text: str, order: str, today: date) -> Birth:
    try:
        match _words(text):
            case [year] | [year, "0"] | [year, "00", "00"] | ["00", "00", year] if _is_year(year):
                return _middle(date(int(year), 1, 1), date(int(year), 7, 1), "years", today)
            case [digits] if re.fullmatch(r"(19|20)\d\d[01]\d{3}", digits):
                return Birth(date(int(digits[:4]), int(digits[4:6]), int(digits[6:])))
            case [digits] if re.fullmatch(r"[1-4]\d{4}", digits):
                message = _(
                    "“%(value)s” is not a date. Format the column as dates, and save again."
                )
                raise _refusal(message, text)
            case [a, b] if _is_year(a) != _is_year(b):
                year, month = (a, b) if _is_year(a) else (b, a)
                first = date(int(year), _month(month), 1)
                return _middle(first, first.replace(day=15), "months", today)
            case [_, _, _] as words:
                return Birth(_whole_date(words, order, text, today))
    except (ValueError, OverflowError):
        pass
    raise _refusal(_("“%(value)s” is not a date. Write it as 1990-03-25."), text)


def _middle(start: date, middle: date, unit: str, today: date) -> Birth:
    return Birth(min(middle, today) if start <= today else middle, True, unit)


def _month(word: str) -> int:
    return MONTH_NUMBERS.get(word) or int(word)


def _whole_date(words: list[str], order: str, text: str, today: date) -> date:
    a, b, c = words
    if not (order or _is_plainly_year(a) or _is_plainly_year(c)) and _is_short(c):
        message = _(
            "The year of “%(value)s” has two digits. Say in which order the day, month and year "
            "come, or write the year with four."
        )
        raise Refused("date_order", message % {"value": text})
    year_first = order == DateOrder.YEAR_FIRST and not _is_plainly_year(c)
    if _is_plainly_year(a) or (year_first and a not in MONTH_NUMBERS):
        year, month, day = a, _month(b), int(c)
    elif a in MONTH_NUMBERS or b in MONTH_NUMBERS:
        year, month, day = (c, _month(a), int(b)) if a in MONTH_NUMBERS else (c, _month(b), int(a))
    else:
        year, (month, day) = c, _month_and_day(int(a), int(b), c, order, text)
    if _is_year(year):
        return date(int(year), month, day)
    if not _is_short(year):
        raise ValueError(year)
    recent = 2000 + int(year)
    is_past = (recent, month, day) <= (today.year, today.month, today.day)
    return date(recent if is_past else recent - 100, month, day)


def _month_and_day(a: int, b: int, year: str, order: str, text: str) -> tuple[int, int]:
    order = "" if order == DateOrder.YEAR_FIRST else order
    if not order and a != b and 1 <= a <= 12 and 1 <= b <= 12:
        message = _(
            "The date “%(value)s” is ambiguous. Say whether the day or the month comes first, "
            "or write it as %(one)s or %(other)s."
        )
        whole = int(year) + 1900 * _is_short(year)
        readings = {"value": text, "one": date(whole, b, a), "other": date(whole, a, b)}
        raise Refused("date_order", message % readings)
    day_first = order == DateOrder.DAY_FIRST if order else a > 12
    if order and (b if day_first else a) > 12 >= (a if day_first else b):
        message = _("The date “%(value)s” is not in the chosen order. Write it as 1990-03-25.")
        raise Refused("date_order", message % {"value": text})
    return (b, a) if day_first else (a, b)


def _refusal(message: str, value: Cell) -> Refused:
    return Refused("born_on", message % {"value": shown(value)})
