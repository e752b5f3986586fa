from collections import Counter
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diagnosis.reporting.period import Period
from labsite.models import AuditEntry, Site


@given(st.dates(date(2000, 1, 1), date(2080, 1, 1)), st.integers(0, 4000))
def test_the_steps_cover_the_period_exactly(start, days):
    end = start + timedelta(days)
    steps = list(Period(start, end, Site()).steps().values())
    assert (steps[0].start, steps[-1].end) == (start, end)
    assert all(after.start - before.end == timedelta(1) for before, after in pairwise(steps))
    assert len(steps) <= 62


def test_a_day_on_which_the_clocks_change_has_its_real_length():
    day = Period(date(2026, 3, 29), date(2026, 3, 29), Site(time_zone="Europe/Paris"))
    assert day.closes_at.timestamp() - day.opens_at.timestamp() == 23 * 3600


@pytest.mark.parametrize("zone", ["Europe/Paris", "Asia/Kathmandu", "America/Havana"])
def test_rows_are_counted_on_the_sites_own_days(site, zone):
    site.time_zone = zone
    first = datetime(2025, 12, 30, tzinfo=UTC)
    moments = [first + n * timedelta(hours=17, minutes=15) for n in range(700)]
    moments += [site.start_of(date(2026, 3, day)).astimezone(UTC) for day in (8, 9, 29, 30)]
    AuditEntry.objects.bulk_create(AuditEntry(site=site, action="tick", at=at) for at in moments)
    period = Period(date(2026, 1, 1), date(2027, 4, 1), site)
    days = (at.astimezone(site.zone).date() for at in moments)
    expected = Counter(day for day in days if period.start <= day <= period.end)
    assert period.count_by_day(AuditEntry.objects.filter(action="tick"), "at") == expected
