import logging

import pytest
from django.test import Client
from django.utils import timezone

from labsite.forms import SiteSettingsForm
from labsite.logs import RedactingFormatter
from labsite.models import Heartbeat, Site

SETTINGS = "/sites/kisumu/admin/settings/"
TRAIL = "/sites/kisumu/admin/audit/"


def settings_with(site, **changes):
    values = SiteSettingsForm(instance=site).initial | changes
    return {name: value for name, value in values.items() if value is not None}


def test_a_changed_setting_is_in_the_trail_with_its_old_value(site, admin_client):
    admin_client.post(SETTINGS, settings_with(site, minimum_cells=2000))
    assert Site.objects.get().minimum_cells == 2000
    assert "Minimum red cells: 1,000 → 2,000" in admin_client.get(TRAIL).text


@pytest.mark.parametrize(
    "change",
    [
        {"minimum_cells": 0},
        {"minimum_cells": 6000},
        {"urgent_percent": "nan"},
        {"cross_check_share": 10},
        {"time_zone": "../etc"},
    ],
)
def test_an_unsafe_setting_is_refused(site, admin_client, change):
    assert admin_client.post(SETTINGS, settings_with(site, **change)).context["form"].errors
    assert settings_with(Site.objects.get()) == settings_with(site)


def test_the_network_admin_creates_a_site_with_a_new_code(site, network_admin_client):
    form = {"name": "Gulu", "code": "KISUMU", "time_zone": "Africa/Kampala"}
    assert "already exists" in network_admin_client.post("/network/", form).text
    reply = network_admin_client.post("/network/", {**form, "code": "gulu"})
    assert reply.url == "/sites/gulu/admin/people/new/"


def test_a_banner_shows_while_no_worker_is_alive(reviewer_client):
    Heartbeat.beat("analysis")
    assert "No analysis worker" not in reviewer_client.get("/account/").text
    Heartbeat.objects.update(seen_at=timezone.now() - Heartbeat.GRACE)
    assert "No analysis worker" in reviewer_client.get("/account/").text


def test_the_language_switch_works_before_signing_in(db, client):
    reply = client.post("/language/", {"language": "fr", "next": "/sign-in/"}, follow=True)
    assert "Se connecter" in reply.text


def test_pages_allow_no_inline_code_and_no_caching(reviewer_client):
    reply = reviewer_client.get("/account/")
    assert "default-src 'self'" in reply["Content-Security-Policy"]
    assert "unsafe" not in reply["Content-Security-Policy"]
    assert "no-store" in reply["Cache-Control"]


def test_a_form_without_its_token_says_that_nothing_was_saved(db):
    reply = Client(enforce_csrf_checks=True).post("/sign-in/")
    assert reply.status_code == 403
    assert "Nothing was saved" in reply.text


def test_an_oversized_body_is_refused_under_any_server(db, client):
    reply = client.post("/sign-in/", CONTENT_LENGTH=str(10**9))
    assert (reply.status_code, reply.json()["code"]) == (413, "too_many_bytes")


def test_a_crash_shows_a_page_and_logs_no_values(db, client, caplog, monkeypatch):
    patient = "Achieng"

    def crash(secret):
        raise ValueError(patient)

    monkeypatch.setattr("labsite.accounts.links.find", crash)
    client.raise_request_exception = False
    reply = client.get("/password/a-secret-link/")
    assert (reply.status_code, "Something went wrong" in reply.text) == (500, True)
    (record,) = [record for record in caplog.records if record.levelno == logging.ERROR]
    logged = RedactingFormatter().format(record)
    assert "ValueError" in logged
    assert patient not in logged
    assert "a-secret-link" not in logged
