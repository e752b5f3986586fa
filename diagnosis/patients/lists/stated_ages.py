"""Ages as registers state them: 34, 8 months, 2y 3m, 6/12, <1."""

import re
from collections.abc import Iterable
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from django.utils.translation import gettext as _

from diagnosis.exceptions import Refused
from diagnosis.patients import ages
from diagnosis.patients.ages import DAYS_IN
from diagnosis.patients.lists.birth_dates import ABOUT, Birth
from diagnosis.patients.lists.spreadsheets import Cell, plain, shown

# From the coarsest unit to the finest. Clinicians write 6/12 for six months, and 3/52 for weeks.
WORDS = {
    "years": "y yr yrs year years yo a an ans annee annees",
    "months": "m mo mos mon mth mths mnth mnths month months mois 12",
    "weeks": "w wk wks week weeks s sem semaine semaines 52",
    "days": "d dy dys day days j jr jrs jour jours 7 365",
}
UNITS = {word: unit for unit, words in WORDS.items() for word in words.split()}
PART = r"(\d{1,4}(?:[.,]\d{1,9})?)(?!\d) ?(?:/ ?(\d+)|([a-zé]+)(?:\(s\))?\.?)?(?:,? (?:and |et )?)?"
# What a register says in place of an age that nobody knew.
AGE_GROUP = re.compile(
    r"(ad|adulte?|child|enfant|infant|baby|b[eé]b[eé]|nourrisson|elderly|minor|mineur|adolescent)\.?"
    r"|([>≥]=? ?\d+|<=? ?([2-9]|[1-9]\d)|\d+ ?\+|\d\d? ?[-–] ?\d\d?) ?(y|yrs|years|ans)?",
    re.IGNORECASE,
)


class Age(NamedTuple):
    amount: float
    unit: str

    @property
    def days(self) -> float:
        return self.amount * DAYS_IN[self.unit]

    def birth(self, day: date) -> Birth:
        """Estimate the date of birth of someone who is this old on `day`."""
        amount, unit = round(self.amount, 6), self.unit
        if amount % 1 and unit != "days":
            unit = "months" if unit == "years" else "days"
            amount = round(self.days / DAYS_IN[unit])
        if amount > ages.LARGEST[unit]:
            raise _not_an_age(f"{self.amount:g}")
        return Birth(ages.estimate_birth(int(amount), unit, day), True, unit)


def unit_named(cell: Cell) -> str:
    """Return the unit that a cell of its own names, or ""."""
    word = plain(cell).removesuffix(" s")
    return "" if word.isdecimal() else UNITS.get(word, "")


def read_age(cell: Cell, unit: str) -> Age:
    """Read one cell, in which a bare number is of `unit`. With no `unit`, it is refused."""
    if isinstance(cell, date):
        message = _("The spreadsheet has turned this age into a date. Write it as 6 months.")
        raise Refused("age", message)
    text = re.sub(r"\bold$", "", ABOUT.sub("", cell[:61].lower())).strip()
    text = re.sub(r" ?½| 1/2\b", ".5", text)
    if under_one := re.fullmatch(r"(?:<|under|less than|moins d[e’']) ?1(?![\d.,])(.*)", text):
        text = "0" + under_one[1]
    if len(text) > 40 or not re.fullmatch(f"(?:{PART}){{1,3}}", text):
        raise _not_an_age(cell)
    parts: list[Age] = []
    for number, share_of, word in re.findall(PART, text):
        own = UNITS.get(share_of or plain(word), "")
        if not own and (share_of or word or parts):
            raise _not_an_age(cell)
        if not (own or unit):
            raise Refused("age", _("The age “%(value)s” has no unit.") % {"value": shown(cell)})
        parts.append(Age(float(number.replace(",", ".")), own or unit))
    if any(DAYS_IN[a.unit] <= DAYS_IN[b.unit] for a, b in pairwise(parts)):
        raise _not_an_age(cell)
    return _sum(parts)


def combine(columns: Iterable[Age]) -> Age | None:
    """Join the columns of years, months, weeks and days. A finer one adds to or restates an age."""
    total = None
    for age in sorted(columns, key=lambda age: -DAYS_IN[age.unit]):
        if total is None or not total.amount:
            total = age
        elif age.days < 0.98 * total.days and not total.amount % 1:
            total = _sum([total, age]) if age.amount else total
        elif abs(age.days - total.days) <= DAYS_IN[total.unit]:
            total = age
        else:
            raise Refused("age", _("The columns of this age do not agree. Correct one of them."))
    return total


def _sum(parts: list[Age]) -> Age:
    unit = parts[-1].unit
    if len(parts) == 1:
        return parts[0]
    days = sum(part.days for part in parts)
    unit = "months" if days > 2 * DAYS_IN["years"] else unit
    return Age(int(round(days / DAYS_IN[unit], 6)), unit)


def _not_an_age(cell: Cell) -> Refused:
    message = _("“%(value)s” is not an age. Write it as 34, 8 months or 3 days, or leave it empty.")
    return Refused("age", message % {"value": shown(cell)})
