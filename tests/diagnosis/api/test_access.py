"""Walks the OpenAPI document, so that a new endpoint is tested without anyone remembering to."""

from types import SimpleNamespace

import pytest
from django.urls import resolve

from diagnosis.results import signing
from diagnosis.review import readings
from labsite.models import Membership, Role
from tests.diagnosis import lab
from tests.diagnosis.api.calls import get, send, sign
from tests.labsite.url_expectations import FEATURES

PERIOD = {"start": "2026-01-01", "end": "2026-01-31"}
QUERY = {"site": "kisumu", "month": "2026-01", **PERIOD}
BODY = {"site": "kisumu", "code": "X", "patient": "X"}


def operations(client):
    for path, methods in client.get("/api/v1/schema/").json()["paths"].items():
        for method, operation in methods.items():
            if not path.startswith("/api/v1/me/"):
                yield method, path, operation


@pytest.fixture(params=["another site's admin", "a member whose token is for another site"])
def stranger(request, outsider_api, reviewer, other_site, api_client_for):
    if request.param == "another site's admin":
        return outsider_api
    Membership.objects.create(user=reviewer, site=other_site, role=Role.ADMIN)
    return api_client_for(reviewer, other_site)


def test_a_stranger_finds_nothing_at_any_endpoint(site, reviewer, stranger):
    result = lab.signed_result(site, reviewer, infected=1)
    ids = {
        "patients": result.patient_id,
        "slides": result.slide_id,
        "fields": result.slide.fields.get().pk,
        "reviews": result.reading_id,
        "results": result.pk,
    }
    world = SimpleNamespace(site=site, owner=reviewer, result=result)
    for feature in (each for each in FEATURES if hasattr(each, "records")):
        for folders, pk in feature.records(world).items():
            ids |= dict.fromkeys(folders.split("|"), pk)
    inputs = {key: each for f in FEATURES for key, each in getattr(f, "INPUTS", {}).items()}
    cells = {"cells": [f"{ids['fields']}:0"], "methods": ["score_cam"]}
    inputs |= {(method, "api-explanations"): cells for method in ("get", "post")}
    schemas = stranger.get("/api/v1/schema/").json()["components"]["schemas"]
    answers = {}
    for method, path, operation in operations(stranger):
        url = path.format(id=ids.get(path.split("/")[3], 0), field_id=ids["fields"])
        own = inputs.get((method, resolve(url).url_name), {})
        own = {name: value for name, value in own.items() if value is not None}
        needed = [each["name"] for each in operation.get("parameters", []) if each.get("required")]
        if method == "get":
            reply = stranger.get(url, {name: QUERY[name] for name in needed if name in QUERY} | own)
        elif url == "/api/v1/fields/":
            continue  # Uploads have a test of their own.
        else:
            content = operation.get("requestBody", {}).get("content", {}).get("application/json")
            shape = schemas[content["schema"]["$ref"].rpartition("/")[2]] if content else {}
            body = {name: BODY[name] for name in shape.get("required", []) if name in BODY}
            reply = getattr(stranger, method)(url, body | own, "application/json")
        if "/district" in path:  # It lists the stranger's own site.
            answers[method, path] = "thies" in reply.text and "kisumu" not in reply.text.lower()
        elif url == "/api/v1/explanations/":
            answers[method, path] = reply.json() == []
        else:
            answers[method, path] = reply.status_code == 404 or reply.json().get("results") == []
    assert len(answers) > 40
    assert [endpoint for endpoint, found_nothing in answers.items() if not found_nothing] == []


@pytest.mark.parametrize(
    ("path", "query", "statuses"),
    [
        ("reports/site/", PERIOD, [403, 403, 200]),
        ("reports/site-csv/", PERIOD, [403, 403, 200]),
        ("reports/results-csv/", PERIOD, [403, 200, 200]),
        ("reports/dhis2/", {"month": "2026-01"}, [403, 409, 409]),
        ("cross-checks/", {}, [403, 200, 200]),
        ("practice/", {}, [200, 200, 200]),
        ("repeats/", {}, [200, 200, 200]),
    ],
)
def test_reports_need_their_role(microscopist_api, reviewer_api, admin_api, path, query, statuses):
    clients = (microscopist_api, reviewer_api, admin_api)
    replies = [client.get(f"/api/v1/{path}", {"site": "kisumu", **query}) for client in clients]
    assert [reply.status_code for reply in replies] == statuses


def test_a_second_reader_learns_nothing_of_the_first(site, reviewer, admin, admin_api):
    site.second_reader = True
    site.save()
    slide = lab.analysed_slide(site, reviewer, infected=2)
    first = readings.open_slide(slide, reviewer)
    lab.decide(first, reviewer, parasites=2)
    early = signing.send_preliminary(first, reviewer, **lab.as_seen(first), told="Ward 3")
    assert lab.sign(first, reviewer) is None

    assert get(admin_api, f"slides/{slide.pk}")["blinded"]
    assert get(admin_api, "results")["results"] == []
    hidden = [f"results/{early.pk}{part}" for part in ("", "/pdf", "/fhir")]
    for path in [*hidden, f"reviews/{first.pk}", f"reviews/{first.pk}/cells"]:
        get(admin_api, path, 404)
    assert get(admin_api, f"slides/{slide.pk}/fhir", 409)["code"] == "blinded"
    own = send(admin_api, f"slides/{slide.pk}/review")
    assert (own["kind"], own["finding"]["films"]["thin"]["asexual"], own["species"]) == (
        "second",
        0,
        [],
    )
    assert {cell["source"] for cell in own["cells"]} == {"model"}


def test_a_cross_checker_sees_no_result_until_they_sign(site, reviewer, admin_api):
    site.cross_check_share = 1
    site.save()
    slide = lab.analysed_slide(site, reviewer)
    poor = lab.analysed_field(site, reviewer)
    reading = readings.open_slide(slide, reviewer)
    lab.act(reading, reviewer, "verdict", field=poor.pk, name="rejected", reason="focus")
    result = lab.sign(reading, reviewer)

    def shown():
        return (
            admin_api.get(f"/api/v1/slides/{slide.pk}/").json().get("result_id"),
            admin_api.get(f"/api/v1/fields/{poor.pk}/").json().get("rejection"),
            len(get(admin_api, "results")["results"]),
        )

    check = send(admin_api, "cross-checks/next", site="kisumu")["review"]
    assert (check["slide_id"], *shown()) == (None, None, None, 0)
    for path in (f"slides/{slide.pk}", f"slides/{slide.pk}/history"):
        get(admin_api, path, 404)
    assert sign(admin_api, check) == {"result": None}
    assert shown() == (result.pk, "focus", 1)
    assert get(admin_api, "cross-checks", site="kisumu")["results"][0]["state"] == "agreed"
