from datetime import date, timedelta

import pytest

from diagnosis.patients import illness
from diagnosis.patients.clearance import Smear, progress

CLEAR, THIN_ONLY, UNCOUNTED = (False, 0, True), (False, 0, False), (True, None, False)


@pytest.mark.parametrize(
    ("smears", "expected"),
    [
        ({0: CLEAR, 1: 1000, 2: 250}, [None, (0, None, False), (1, 75, False)]),
        ({0: 1000, 3: 2000}, [(0, None, False), (3, -100, True)]),
        ({0: 1000, 3: CLEAR}, [(0, None, False), (3, 100, False)]),
        ({0: 1000, 3: THIN_ONLY}, [(0, None, False), (3, None, False)]),
        ({0: UNCOUNTED, 3: UNCOUNTED}, [(0, None, False), (3, None, True)]),
        # Parasites that return within the illness may mean that treatment failed.
        ({0: 1000, 2: CLEAR, 3: 500}, [(0, None, False), (2, 100, False), (3, 50, True)]),
        ({0: 1000, 2: CLEAR, 16: 500}, [(0, None, False), (2, 100, False), (16, 50, True)]),
        ({0: 1000, 40: CLEAR, 41: 80}, [(0, None, False), None, (0, None, False)]),
    ],
)
def test_day_fall_and_lateness(smears, expected):
    seen = {
        date(2026, 3, 1) + timedelta(day): s if isinstance(s, tuple) else (True, s)
        for day, s in smears.items()
    }
    places = illness.places(
        illness.Test(day, "positive" if s[0] else None) for day, s in seen.items()
    )
    history = [Smear(day, at.began, *seen[day]) for day, at in zip(seen, places, strict=True)]
    found = [p and (p.day, p.fall_percent, p.is_still_positive) for p in progress(history)]
    assert found == expected
