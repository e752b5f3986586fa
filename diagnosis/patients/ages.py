"""Turning a stated age into a date of birth, and back. Imports no Django."""

from datetime import date

from dateutil.relativedelta import relativedelta

MAX_YEARS = 120
# Someone who is 5 was born between five and six years ago. From the middle of that range, they
# are also 5 on a smear collected some days before the age was typed.
_HALF_OF = {
    "years": relativedelta(months=6),
    "months": relativedelta(days=15),
    "weeks": relativedelta(days=3),
    "days": relativedelta(),
}
DAYS_IN = {"years": 365.25, "months": 365.25 / 12, "weeks": 7, "days": 1}
LARGEST = {"years": MAX_YEARS, "months": 12 * MAX_YEARS, "weeks": 520, "days": 3650}


def estimate_birth(age: int, unit: str, day: date) -> date:
    """The likeliest date of birth of someone who is `age` whole `unit`s old on `day`."""
    return day - relativedelta(**{unit: age}) - _HALF_OF[unit]  # type: ignore[arg-type]


def earliest_birth(estimate: date, unit: str) -> date:
    """The first day on which someone whose birth was estimated so can have been born."""
    return estimate - _HALF_OF[unit] - relativedelta(days=1)


def age_in(unit: str, born_on: date, day: date) -> int:
    """The age on `day`, in whole years, months, weeks or days."""
    age, days = relativedelta(day, born_on), (day - born_on).days
    months = 12 * age.years + age.months
    return {"years": age.years, "months": months, "weeks": days // 7, "days": days}[unit]
