"""When an illness begins and ends. Imports no Django.

The patient's chart, the request form, the reminders and the reports all go by this.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from diagnosis.films import INVALID, RAPID_OUTCOMES, SHOW_MALARIA

# From the first positive test. Parasites that return within it may mean that treatment failed.
LASTS = timedelta(days=28)
# A test this soon after another is taken for the same fever.
REPEAT_WITHIN = timedelta(days=3)
# What a request may say, as `Slide.Case` stores it.
NEW, FOLLOW_UP = "new", "follow_up"


@dataclass(frozen=True)
class Test:
    """A slide, or a rapid test alone."""

    day: date
    # None while it has no result.
    outcome: str | None
    stated: str = ""

    @property
    def is_positive(self) -> bool:
        return self.outcome in SHOW_MALARIA

    @property
    def is_rapid(self) -> bool:
        return self.outcome in RAPID_OUTCOMES


@dataclass(frozen=True)
class Place:
    """Where a test stands in its patient's history."""

    # Day 0 of the illness that the test belongs to, or None outside any.
    began: date | None
    # Otherwise it counts as a new case, whether it is positive or not.
    is_follow_up: bool


def places(tests: Iterable[Test]) -> list[Place]:
    """One for each of a patient's tests, which come oldest first."""
    found: list[Place] = []
    began: date | None = None
    earlier: Test | None = None
    is_follow_up = False
    # The kinds of test that were done on `earlier`'s day.
    kinds: set[bool] = set()
    for test in tests:
        if test.outcome == INVALID:  # It counts nowhere, so its repeat takes its place.
            found.append(Place(began if is_open(began, test.day) else None, is_follow_up))
            continue
        if test.stated == NEW or not is_open(began, test.day):
            began = None
        if earlier and earlier.day != test.day:
            kinds = set()
        if test.stated == NEW:
            is_follow_up = False
        elif kinds and test.is_rapid not in kinds and (began or not test.is_positive):
            # A slide that confirms the day's rapid test counts as that test did.
            pass
        elif began:
            is_follow_up = True
        elif earlier and test.day - earlier.day <= REPEAT_WITHIN:
            # The repeat that first finds parasites is the case, or it would never be counted.
            is_follow_up = not test.is_positive
        else:
            is_follow_up = test.stated == FOLLOW_UP
        if test.is_positive and began is None:
            began = test.day
        found.append(Place(began, is_follow_up))
        earlier = test
        kinds.add(test.is_rapid)
    return found


def is_open(began: date | None, day: date) -> bool:
    """Whether a test on `day` belongs to the illness that `began`."""
    return began is not None and day - began <= LASTS
