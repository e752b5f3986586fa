from datetime import date, timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from diagnosis.patients import history, illness, reminders
from diagnosis.reporting import case_table
from tests.diagnosis.reporting import signed

START = date(2026, 3, 1)


@pytest.mark.parametrize(
    ("tests", "days", "new"),
    [
        ("0+ 25+ 50+ 75+", [0, 25, 0, 25], [0, 2]),
        ("0+ 28- 29- 35+", [0, 28, None, 0], [0, 3]),
        ("0+ 14- 35+", [0, 14, 0], [0, 2]),
        ("0- 1- 2+ 3+", [None, None, 0, 1], [0, 2]),
        ("0+ 10+n 30+", [0, 0, 20], [0, 1]),
        ("0+f 40-f", [0, None], []),
        # The slide that confirms a rapid test is no follow-up of it, but a second slide is.
        ("0+r 0+ 0+ 3+", [0, 0, 0, 3], [0, 1]),
        ("0-r 1-", [None, None], [0, 1]),
        # The test that first finds malaria is the case, though the day's other test was a repeat.
        ("0- 1- 1+r 2+", [None, None, 0, 1], [0, 2]),
    ],
)
def test_days_and_new_cases(tests, days, new):
    """Each test is its day, + or -, and n or f if its request says so, or r if it is rapid."""
    stated = {"n": illness.NEW, "f": illness.FOLLOW_UP}
    given = [
        illness.Test(
            START + timedelta(int(each.rstrip("+-nfr"))),
            {"+": "positive", "-": "none_seen", "+r": "reactive", "-r": "invalid"}[
                each.strip("0123456789nf")
            ],
            stated.get(each[-1], ""),
        )
        for each in tests.split()
    ]
    places = illness.places(given)
    assert [p.began and (t.day - p.began).days for t, p in zip(given, places, strict=True)] == days
    assert [n for n, place in enumerate(places) if not place.is_follow_up] == new


def smear(site, reviewer, days_ago, parasites):
    request = {"collected_at": timezone.now() - timedelta(days_ago)}
    thick = signed.thick(parasites)
    return signed.result(site, reviewer, f"S{days_ago}", request=request, thick=thick)


def test_the_form_the_chart_and_the_month_agree(site, reviewer, reviewer_client):
    patient = smear(site, reviewer, 35, 20).patient
    smear(site, reviewer, 21, 0)
    page = reverse("patient", args=[site.code, patient.pk])
    assert "case=follow_up" not in reviewer_client.get(page).text
    smear(site, reviewer, 0, 20)
    assert "case=follow_up" in reviewer_client.get(page).text
    assert [entry.progress.day for entry in history.entries(patient, reviewer)] == [0, 14, 0]
    month = case_table.of_month(site, timezone.localdate(None, site.zone))
    assert month["new"]["groups"]["all"]["microscopy"]["positive"] == 2


def test_a_child_who_has_cleared_is_due_no_repeat(site, reviewer):
    smear(site, reviewer, 3, 20)
    smear(site, reviewer, 0, 0)
    assert reminders.pending(site, reviewer) == []
