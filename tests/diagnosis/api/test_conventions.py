"""Errors, paging, filters and throttling."""

import pytest
from django.core.cache import cache
from django.db import connection
from django.test.utils import CaptureQueriesContext

from diagnosis.api.conventions import DeviceThrottle
from diagnosis.intake import register
from tests.diagnosis import lab
from tests.diagnosis.api.calls import get, send

JSON = "application/json"


@pytest.mark.parametrize(
    ("method", "path", "body", "content_type", "status", "code"),
    [
        ("GET", "v1/nothing/", "", JSON, 404, "not_found"),
        ("POST", "v1/fields", "", JSON, 404, "not_found"),
        ("GET", "v2/fields/", "", JSON, 404, "not_found"),
        ("GET", f"v1/fields/{10**30}/", "", JSON, 404, "not_found"),
        ("DELETE", "v1/results/1/", "", JSON, 405, "method_not_allowed"),
        ("POST", "v1/patients/", "{", JSON, 400, "parse_error"),
        ("POST", "v1/patients/", "[" * 100_000, JSON, 400, "parse_error"),
        ("POST", "v1/patients/", "[]", JSON, 400, "invalid"),
        ("POST", "v1/patients/", '{"\\ud800": 1}', JSON, 400, "invalid"),
        ("POST", "v1/patients/", '{"site": "kisumu", "code": 7}', JSON, 400, "invalid"),
        ("POST", "v1/patients/", " " * 3_000_000, JSON, 413, "too_many_bytes"),
        ("POST", "v1/patients/", "code=P1", "text/plain", 415, "unsupported_media_type"),
        ("GET", "v1/cross-checks/?site=kisumu", "", JSON, 403, "permission_denied"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_every_error_has_one_shape(
    microscopist_api, method, path, body, content_type, status, code
):
    reply = microscopist_api.generic(method, f"/api/{path}", body, content_type)
    assert (reply.status_code, reply.json()["code"]) == (status, code)
    assert reply.json()["detail"]
    assert set(reply.json()) - {"errors"} == {"code", "detail"}


def test_an_oversized_upload_has_that_shape_too(microscopist_api):
    reply = microscopist_api.post("/api/v1/fields/", CONTENT_LENGTH=str(90 * 2**20))
    assert (reply.status_code, set(reply.json())) == (413, {"code", "detail"})


def test_a_crash_has_that_shape_and_tells_nothing(microscopist_api, monkeypatch, caplog):
    def crash(site, code):
        raise RuntimeError("/secret/path")

    monkeypatch.setattr(register, "find_patient", crash)
    error = send(microscopist_api, "patients", 500, site="kisumu", code="P1")
    assert error["code"] == "server_error"
    assert "secret" not in error["detail"]
    assert "An API request failed" in caplog.text


def test_errors_name_each_input_in_the_language_asked_for(microscopist_api):
    body = {"site": "kisumu", "code": "P1", "nmae": "Ada"}
    reply = microscopist_api.post(
        "/api/v1/patients/", body, JSON, headers={"Accept-Language": "fr"}
    )
    assert reply.json()["errors"] == {"nmae": ["Aucune donnée ne porte ce nom."]}


def test_a_revoked_token_opens_nothing(microscopist_api, client):
    assert get(microscopist_api, "me")["sites"][0]["role"] == "microscopist"
    send(microscopist_api, "me/token", 204, "delete")
    assert get(microscopist_api, "me", 401)["code"] == "authentication_failed"
    assert get(client, "me", 401)["code"] == "not_authenticated"


def test_pages_hold_each_record_once_while_more_arrive(site, microscopist_api):
    for n in range(7):
        register.register_patient(site, f"P{n}")
    seen, url = [], "/api/v1/patients/?limit=3"
    while url:
        page = microscopist_api.get(url).json()
        seen += [patient["code"] for patient in page["results"]]
        register.register_patient(site, f"late {len(seen)}")
        url = page["next"]
    assert seen == [f"P{n}" for n in reversed(range(7))]


@pytest.mark.parametrize(
    "query",
    [
        *["pateint=P1", "patient=", "patient=%20", "patient=A&patient=B", "patient=%00"],
        *["urgent=yes", "outcome=negative", f"slide_id={10**30}", "signed_after=yesterday"],
        *["limit=0", "limit=201", "cursor=x", "cursor=cD1hYmM%3D"],
    ],
)
def test_a_filter_that_cannot_be_applied_is_refused(microscopist_api, query):
    reply = microscopist_api.get(f"/api/v1/results/?{query}")
    assert (reply.status_code, list(reply.json()["errors"])) == (400, [query.partition("=")[0]])


@pytest.mark.parametrize("path", ["patients", "slides", "fields", "reviews", "results", "queue"])
def test_a_longer_list_takes_no_more_queries(site, reviewer, reviewer_api, path):
    def queries_after_adding(n):
        lab.signed_result(site, reviewer, f"S{n}", f"P{n}", red_cells=12, infected=1)
        lab.upload(site, reviewer, f"T{n}", f"P{n}")
        get(reviewer_api, "me")
        with CaptureQueriesContext(connection) as queries:
            assert len(get(reviewer_api, path, site="kisumu")["results"]) >= n
        return len(queries)

    assert queries_after_adding(1) == queries_after_adding(2)


def test_each_token_has_its_own_allowance(site, reviewer, api_client_for, monkeypatch):
    monkeypatch.setitem(DeviceThrottle.THROTTLE_RATES, "device", "3/minute")
    cache.clear()
    runaway, other = api_client_for(reviewer, site), api_client_for(reviewer, site)
    replies = [runaway.get("/api/v1/me/") for _ in range(4)]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
    assert replies[-1].json()["code"] == "throttled"
    assert 0 < int(replies[-1]["Retry-After"]) <= 60
    get(other, "me")
