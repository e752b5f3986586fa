"""How a patient's parasites fall from smear to smear. Imports no Django."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

# Asexual parasites on this day after the first smear (day 0) may mean that treatment is failing.
DAY_OF_CLEARANCE = 3


@dataclass(frozen=True)
class Smear:
    day: date
    # Day 0 of its illness, or None outside any.
    began: date | None
    # Asexual parasites were seen. Gametocytes outlast treatment, and do not count.
    has_asexual: bool
    per_ul: int | None
    # A thick film showed no asexual parasite. A thin film alone cannot show that.
    is_cleared: bool = False


@dataclass(frozen=True)
class Progress:
    day: int
    # Since the illness's first count; negative for a rise. None for that count, or without one.
    fall_percent: float | None
    is_still_positive: bool


def progress(smears: Iterable[Smear]) -> list[Progress | None]:
    """One for each smear, which come oldest first. None for a smear outside any illness."""
    found: list[Progress | None] = []
    first_counts: dict[date, int] = {}
    for smear in smears:
        if smear.began is None:
            found.append(None)
            continue
        count = smear.per_ul if smear.has_asexual else (0 if smear.is_cleared else None)
        first = first_counts.get(smear.began)
        fall = 100 * (1 - count / first) if first and count is not None else None
        day = (smear.day - smear.began).days
        found.append(Progress(day, fall, smear.has_asexual and day >= DAY_OF_CLEARANCE))
        if count:
            first_counts.setdefault(smear.began, count)
    return found
