from datetime import UTC, datetime, timedelta

import pytest

from diagnosis.patients.series import Smear, next_repeat

START = datetime(2026, 3, 1, tzinfo=UTC)
NONE, SEEN, UNSURE = "none_seen", "positive", "inconclusive"


def at(hours):
    return START + timedelta(hours=hours)


@pytest.mark.parametrize(
    ("smears", "due_and_number"),
    [
        ({}, None),
        ({0: None}, None),
        ({0: SEEN}, None),
        ({0: NONE}, (12, 2)),
        ({0: UNSURE}, (12, 1)),
        ({0: NONE, 12: None}, None),
        ({0: NONE, 12: SEEN}, None),
        ({0: NONE, 12: NONE}, (24, 3)),
        ({0: NONE, 12: NONE, 24: NONE}, None),
        ({0: NONE, 12: UNSURE, 24: NONE}, (36, 3)),
        ({0: NONE, 12: NONE, 24: SEEN, 36: NONE}, (48, 2)),
        # Three slides of one sample are not three smears, and a second one is not the repeat.
        ({0: NONE, 0.1: NONE, 0.2: NONE}, (12.2, 2)),
        ({0: NONE, 0.1: None}, (12, 2)),
        ({0: SEEN, 0.1: NONE}, None),
        # Last month's illness does not count toward this one's three.
        ({-700: NONE, -688: NONE, 0: NONE}, (12, 2)),
        ({-700: NONE}, None),
    ],
)
def test_when_the_next_smear_is_due(smears, due_and_number):
    history = [Smear(pk, at(hours), seen) for pk, (hours, seen) in enumerate(smears.items())]
    repeat = next_repeat(reversed(history), timedelta(hours=12), now=at(50))
    expected = due_and_number and (at(due_and_number[0]), due_and_number[1])
    assert (repeat and (repeat.due_at, repeat.number)) == expected
