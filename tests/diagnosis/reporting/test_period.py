from datetime import date, timedelta
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from diagnosis.reporting.period import Period
from labsite.models import Site


@given(st.dates(date(2000, 1, 1), date(2080, 1, 1)), st.integers(0, 4000))
def test_the_steps_cover_the_period_exactly(start, days):
    end = start + timedelta(days)
    steps = list(Period(start, end, Site()).steps().values())
    assert (steps[0][0], steps[-1][1]) == (start, end)
    assert all(after[0] - before[1] == timedelta(1) for before, after in pairwise(steps))
    assert len(steps) <= 62


def test_a_day_on_which_the_clocks_change_has_its_real_length():
    day = Period(date(2026, 3, 29), date(2026, 3, 29), Site(time_zone="Europe/Paris"))
    assert day.closes_at.timestamp() - day.opens_at.timestamp() == 23 * 3600
