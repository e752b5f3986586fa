from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

from labsite import audit, clock
from labsite.accounts import expiry, links
from labsite.models import Heartbeat
from tests.conftest import PASSWORD

PAGE = "/sites/kisumu/clock/"
YEAR = timedelta(days=365)


@pytest.fixture
def set_clock(monkeypatch, site):
    """Set the clock wrong by this much, after a time in which it was right."""
    real = timezone.now
    clock.advance()

    def set_wrong(error):
        for name in ("django.utils.timezone.now", "axes.handlers.proxy.now"):
            monkeypatch.setattr(name, lambda: real() + error)

    return set_wrong


def confirm(client, site, error=timedelta()):
    return client.post(PAGE, {"today": timezone.localdate(timezone=site.zone) + error})


@pytest.mark.parametrize("error", [timedelta(hours=-3), -17 * YEAR, timedelta(days=8), YEAR])
def test_a_wrong_clock_is_doubted_until_it_is_set_right(error, set_clock, site):
    set_clock(error)
    clock.advance()
    entry = {"site": site, "action": "site.changed", "at": timezone.now()}
    audit.AuditEntry.objects.create(**entry)  # Work goes on meanwhile.
    with pytest.raises(clock.WrongClock, match=str(timezone.now().year)):
        clock.check()
    set_clock(timedelta())
    clock.check()


def test_weekends_and_small_corrections_raise_no_doubt(set_clock):
    for days in (3, 9, 15, 14.998):
        set_clock(timedelta(days=days))
        clock.check()
        clock.advance()


def test_the_newest_record_counts_when_no_worker_has_run(set_clock, site):
    audit.AuditEntry.objects.create(site=site, at=timezone.now() + timedelta(hours=3))
    assert clock.doubt().is_behind


def test_a_jump_is_confirmed_by_the_date_and_an_admin_can_take_it_back(
    set_clock, site, microscopist, reviewer, admin, client_for
):
    set_clock(YEAR)
    assert PAGE in client_for(microscopist).get("/sites/kisumu/slides/").text
    assert confirm(client_for(microscopist), site).status_code == 403
    assert "Correct the clock" in confirm(client_for(reviewer), site, -YEAR).text
    assert clock.doubt()
    confirm(client_for(reviewer), site)
    clock.check()

    set_clock(timedelta())
    assert confirm(client_for(reviewer), site).status_code == 403
    assert clock.doubt().is_behind
    confirm(client_for(admin), site)
    clock.check()


def test_nothing_made_under_a_fast_clock_lasts_a_year(set_clock, site, reviewer, client_for):
    def sign_in(password):
        return Client().post("/sign-in/", {"username": "reviewer", "password": password})

    set_clock(YEAR)
    client_for(reviewer)
    link = links.issue_for_password(reviewer, site=site, actor=None)
    reviewer.set_password(PASSWORD)
    reviewer.save()
    Heartbeat.beat("analysis")
    for _ in range(5):
        sign_in("wrong")
    assert sign_in(PASSWORD).status_code == 429

    set_clock(timedelta())
    assert not Heartbeat.is_alive()
    expiry.sweep()
    assert Session.objects.exists()
    set_clock(links.LIFETIME + timedelta(minutes=1))
    expiry.sweep()

    assert not Session.objects.exists()
    assert sign_in(PASSWORD).status_code == 302
    set_clock(timedelta())
    assert not links.still_works(link)
