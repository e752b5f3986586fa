"""How a patient's parasites fall from smear to smear. Imports no Django."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

# Asexual parasites on this day after the first smear (day 0) may mean that treatment is failing.
DAY_OF_CLEARANCE = 3
DAYS_IN_AN_ILLNESS = 28


@dataclass(frozen=True)
class Smear:
    day: date
    # Asexual parasites were seen. Gametocytes outlast treatment, and do not count.
    has_asexual: bool
    per_ul: int | None
    # A thick film showed no asexual parasite. A thin film alone cannot end an illness.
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
    began: date | None = None
    cleared_on: date | None = None
    first_count: int | None = None
    for smear in smears:
        if began and (smear.day - began).days > DAYS_IN_AN_ILLNESS:
            began = None
        # Parasites that return well after clearing are a new rise, not a slow fall.
        returned = cleared_on and (smear.day - cleared_on).days > DAY_OF_CLEARANCE
        if smear.has_asexual and (began is None or returned):
            began, first_count = smear.day, None
        if began is None:
            found.append(None)
            continue
        count = smear.per_ul if smear.has_asexual else (0 if smear.is_cleared else None)
        fall = 100 * (1 - count / first_count) if first_count and count is not None else None
        day = (smear.day - began).days
        found.append(Progress(day, fall, smear.has_asexual and day >= DAY_OF_CLEARANCE))
        first_count = first_count or count
        if smear.has_asexual:
            cleared_on = None
        elif smear.is_cleared:
            cleared_on = cleared_on or smear.day
    return found
