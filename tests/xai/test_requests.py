"""Who may ask for which map, on the bench and through the API."""

import pytest

from tests.diagnosis import lab
from tests.diagnosis.api.calls import get, send
from xai.models import Explanation


@pytest.fixture
def field(site, reviewer):
    return lab.analysed_field(site, reviewer)


def test_the_bench_asks_then_looks(
    field, microscopist_client, sent_tasks, django_capture_on_commit_callbacks
):
    ref = f"{field.pk}:3"
    url = f"/sites/kisumu/explanations/?cell={ref}&cell={field.pk}:999&method=shap"
    assert microscopist_client.get(url).json()[ref]["explanations"] == []
    with django_capture_on_commit_callbacks(execute=True):
        asked = microscopist_client.post(url).json()
    assert list(asked) == [ref]
    assert [each["status"] for each in asked[ref]["explanations"]] == ["queued"]
    assert microscopist_client.get(url).json() == asked
    assert sent_tasks == [("worker.explain_waiting", ())]


def test_another_sites_cells_are_neither_shown_nor_queued(field, outsider_client, outsider_api):
    query = f"explanations/?cell={field.pk}:0&method=shap"
    for call in (outsider_client.get, outsider_client.post):
        assert call(f"/sites/kisumu/{query}").status_code == 404
        assert call(f"/sites/thies/{query}").json() == {}
    get(outsider_api, f"fields/{field.pk}/explanations", 404, cell=0)
    send(outsider_api, f"fields/{field.pk}/explanations", 404, cell=0)
    assert not Explanation.objects.exists()


def test_bad_requests_are_refused(field, site, reviewer, reviewer_client, reviewer_api):
    for query in ("", "cell=1:a1&method=shap", "cell=1:1&method=lime", "cell=1:1&" * 61):
        assert reviewer_client.post(f"/sites/kisumu/explanations/?{query}").status_code == 400
    path = f"fields/{field.pk}/explanations"
    assert send(reviewer_api, path, 400, cell=999)["code"] == "no_such_cell"
    for body in ({}, {"cell": -1}, {"cell": "1"}, {"cell": 0, "methods": ["lime"]}):
        assert send(reviewer_api, path, 400, **body)["code"] == "invalid"
    waiting = f"fields/{lab.upload(site, reviewer).pk}/explanations"
    assert get(reviewer_api, waiting, 409, cell=0)["code"] == "not_analysed"
    assert not Explanation.objects.exists()
