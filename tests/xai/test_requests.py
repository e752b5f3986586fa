"""Who may ask for which map, on the bench and through the API."""

import pytest

from labsite import extras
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
    wanted = {"cells": [ref, f"{field.pk}:999"], "methods": ["shap"]}
    assert get(microscopist_client, "explanations", **wanted)[0]["explanations"] == []
    with django_capture_on_commit_callbacks(execute=True):
        asked = send(microscopist_client, "explanations", **wanted)
    assert [each["cell"] for each in asked] == [ref]
    assert [each["status"] for each in asked[0]["explanations"]] == ["queued"]
    assert get(microscopist_client, "explanations", **wanted) == asked
    assert sent_tasks == [("worker.explain_waiting", ())]


def test_another_sites_cells_are_neither_shown_nor_queued(field, outsider_api):
    for call in (get, send):
        assert call(outsider_api, "explanations", cells=[f"{field.pk}:0"], methods=["shap"]) == []
    get(outsider_api, f"fields/{field.pk}/explanations", 404, cell=0)
    send(outsider_api, f"fields/{field.pk}/explanations", 404, cell=0)
    assert not Explanation.objects.exists()


def test_bad_requests_are_refused(field, site, reviewer, reviewer_api):
    for cells, method in (
        ([], "shap"),
        (["1:a1"], "shap"),
        (["1:1"], "lime"),
        (["1:1"] * 61, "shap"),
    ):
        send(reviewer_api, "explanations", 400, cells=cells, methods=[method])
    path = f"fields/{field.pk}/explanations"
    assert send(reviewer_api, path, 400, cell=999)["code"] == "no_such_cell"
    for body in ({}, {"cell": -1}, {"cell": "1"}, {"cell": 0, "methods": ["lime"]}):
        assert send(reviewer_api, path, 400, **body)["code"] == "invalid"
    waiting = f"fields/{lab.upload(site, reviewer).pk}/explanations"
    assert get(reviewer_api, waiting, 409, cell=0)["code"] == "not_analysed"
    assert not Explanation.objects.exists()


def test_without_the_extra_only_score_cam_is_queued(field, reviewer_api, monkeypatch):
    monkeypatch.setattr(extras, "has_learn", lambda: False)
    path = f"fields/{field.pk}/explanations"
    assert "[learn]" in send(reviewer_api, path, 409, cell=0, methods=["grad_cam"])["detail"]
    send(reviewer_api, path, cell=0)
    assert list(Explanation.objects.values_list("method", flat=True)) == ["score_cam"]
