from datetime import timedelta

import pytest
from django.utils import timezone

from diagnosis.quality.models import StainCheck

PAGE, API = "/sites/kisumu/quality/stain-log/", "/api/v1/stain-log/"


@pytest.fixture
def entry(site):
    today = timezone.localdate(None, site.zone)
    return {"day": today, "lot": "<b>G-12</b>", "buffer_ph": 7.2, "control": "good"}


def test_an_entry_is_logged_once_and_its_lot_is_offered_again(microscopist_client, entry):
    assert "Today has no entry yet" in microscopist_client.get(PAGE).text
    assert "Log today" in microscopist_client.get("/sites/kisumu/today/").text
    microscopist_client.post(PAGE, entry)
    assert "Log today" not in microscopist_client.get("/sites/kisumu/today/").text
    page = microscopist_client.post(PAGE, entry, follow=True)
    assert StainCheck.objects.get().author.username == "microscopist"
    assert page.context["form"]["lot"].value() == entry["lot"]
    assert "Today has an entry" in page.text
    assert entry["lot"] not in page.text


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"buffer_ph": 6.9}, "action"),
        ({"control": "poor"}, "action"),
        ({"buffer_ph": 72}, "buffer_ph"),
        ({"buffer_ph": "NaN"}, "buffer_ph"),
        ({"lot": "a\x1bb"}, "lot"),
        ({"day": timedelta(1)}, "day"),
        ({"day": timedelta(-32)}, "day"),
    ],
)
def test_a_doubtful_entry_is_refused(microscopist_client, microscopist_api, entry, change, field):
    sent = entry | change | {"day": entry["day"] + change.get("day", timedelta())}
    assert list(microscopist_client.post(PAGE, sent).context["form"].errors) == [field]
    reply = microscopist_api.post(API, sent | {"site": "kisumu"}, "application/json")
    assert (reply.status_code, field in reply.text) == (400, True)
    assert not StainCheck.objects.exists()


def test_the_api_logs_and_lists_a_sites_own_entries(microscopist_api, outsider_api, entry):
    sent = entry | {"site": "kisumu", "buffer_ph": 6.8, "action": "new_buffer"}
    made = microscopist_api.post(API, sent, "application/json").json()
    assert (made["buffer_ph"], made["has_problem"]) == (6.8, True)
    assert microscopist_api.get(API, {"site": "kisumu"}).json()["results"] == [made]
    assert outsider_api.post(API, sent, "application/json").status_code == 404
    assert outsider_api.get(API, {"site": "thies"}).json()["results"] == []
