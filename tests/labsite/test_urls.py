"""Walks the URL table, so that a new URL is tested without anyone remembering to."""

import re
from dataclasses import asdict
from types import SimpleNamespace

import pytest
from django.core.files.base import ContentFile
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver

from continual.models import NetworkPolicy, Run
from labsite.accounts import tokens
from labsite.models import ApiToken
from tests.diagnosis import lab
from tests.labsite.url_expectations import FEATURES, LET_IN, OPEN_TO

PERIOD = {"start": "2026-01-01", "end": "2026-01-31"}
# What these endpoints check before they ask who is calling.
INPUTS = {
    ("get", "api-site-report"): PERIOD,
    ("get", "api-site-report-csv"): PERIOD,
    ("get", "api-results-csv"): PERIOD,
    ("get", "api-dhis2"): {"month": "2026-01"},
    ("post", "capture-check"): {"slides": []},
    ("post", "api-patient-list"): {"code": "P2"},
    ("post", "api-slide-list"): {"code": "S2", "patient": "P2"},
}


def walk(patterns, prefix="/"):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from walk(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern), pattern


# The phone's look-ups are API endpoints at addresses of their own.
API = ("/api/", "/capture/check/", "/capture/slides/")
ROUTES = list(walk(get_resolver().url_patterns))


@pytest.fixture
def fill(site, make_member):
    """Gives a route's URL for real records of the site, so that "not found" is a refusal."""
    owner = make_member("owner", site, "reviewer")
    result = lab.signed_result(site, owner, infected=1)
    tokens.issue(owner, site, "phone")
    policy = NetworkPolicy.get()
    run = Run.objects.create(
        site=site,
        parent=lab.bundle(),
        plan=asdict(policy.plan(seed=0)),
        tolerance=asdict(policy.tolerance),
        new_fields=[],
        replayed_fields=[],
    )
    ids = {
        "readings|reviews": result.reading_id,
        "fields": result.slide.fields.get().pk,
        "results": result.pk,
        "patients": result.patient_id,
        "runs": run.pk,
        "people": owner.pk,
        "tokens": ApiToken.objects.get().pk,
        "learning": lab.bundle().pk,
        "slides|repeats|of": result.slide_id,
    }
    world = SimpleNamespace(site=site, owner=owner, result=result)
    for feature in FEATURES:
        if hasattr(feature, "records"):
            ids |= feature.records(world)

    def url(route, code="kisumu"):
        for folder, pk in ids.items():
            route = re.sub(rf"/({folder})/<int:\w+>", rf"/\1/{pk}", route)
        route = re.sub(r"<int:[xy]1>", "20", route.replace("<str:code>", code))
        return re.sub(r"<[\w:]+>", "0", route)

    return url


def methods(view):
    """A page asks who is calling before it looks at the method, and OPTIONS spares drawing it."""
    known = getattr(view, "actions", None) or dir(getattr(view, "cls", None))
    of_api = [method for method in ("get", "post", "put", "patch", "delete") if method in known]
    return of_api or ["options", "get"]


def replies(client, url, pattern, asked=None):
    """One for each method, each of which leaves the records as they were."""
    for method in asked or methods(pattern.callback):
        inputs = {} if pattern.pattern.converters else {"site": "kisumu"}
        for source in (INPUTS, *(getattr(feature, "INPUTS", {}) for feature in FEATURES)):
            inputs |= source.get((method, pattern.name), {})
        inputs = {name: value for name, value in inputs.items() if value is not None}
        with transaction.atomic():
            if method == "get" or not url.startswith(API):
                reply = getattr(client, method)(url, inputs if url.startswith(API) else {})
            elif pattern.name == "api-field-list":
                image = ContentFile(lab.photo(), "field.jpg")
                reply = client.post(url, inputs | {"patient": "P1", "slide": "S2", "image": image})
            else:
                reply = getattr(client, method)(url, inputs, "application/json")
            transaction.set_rollback(True)
        yield reply


def is_refusal(reply, visitor, route, pattern):
    if reply.status_code == 302 and reply.url.startswith("/sign-in/?next="):
        return True
    if route.startswith(("/sites/", *API)) and visitor in ("outsider", "network admin"):
        if OPEN_TO[pattern.name] == "signed in":
            return False
        # They must not learn that a site or a record exists, so a 403 will not do.
        return reply.status_code == 404 or getattr(reply, "data", {}).get("results") == []
    if visitor == "clinician" and OPEN_TO[pattern.name] not in ("anyone", "signed in"):
        # Every queryset is empty for them, so the API finds nothing.
        empty = getattr(reply, "data", {}).get("results") == []
        return empty or reply.status_code in (403, 404)
    return reply.status_code in (401, 403) and pattern.name not in ("metrics", "capture-pair")


@pytest.mark.embedded
def test_every_url_lets_in_those_listed_for_it_and_nobody_else(
    fill,
    site,
    make_member,
    client_for,
    client,
    outsider_client,
    microscopist_client,
    reviewer_client,
    admin_client,
    network_admin_client,
):
    visitors = {
        "anonymous": client,
        "outsider": outsider_client,
        "clinician": client_for(make_member("ward", site, "clinician")),
        "microscopist": microscopist_client,
        "reviewer": reviewer_client,
        "admin": admin_client,
        "network admin": network_admin_client,
    }
    assert {pattern.name for _, pattern in ROUTES} == set(OPEN_TO)
    wrong = {}
    for route, pattern in ROUTES:
        let_in = {
            visitor
            for visitor, caller in visitors.items()
            if not all(
                is_refusal(reply, visitor, route, pattern)
                for reply in replies(caller, fill(route), pattern)
            )
        }
        if let_in != LET_IN[OPEN_TO[pattern.name]]:
            wrong[pattern.name] = sorted(let_in)
    assert wrong == {}


def test_a_capture_token_is_refused_wherever_it_was_not_allowed(fill, site, admin):
    secret = tokens.issue(admin, site, "phone", scope=tokens.Scope.CAPTURE)
    phone, token = Client(headers={"Authorization": f"Bearer {secret}"}), tokens.check(secret)
    for route, pattern in ROUTES:
        if OPEN_TO[pattern.name] != "anyone":
            for method in methods(pattern.callback):
                (reply,) = replies(phone, fill(route), pattern, [method])
                allowed = tokens.permits(token, method.upper(), pattern.name)
                assert (reply.status_code in (302, 403)) != allowed, (method, route)
    for name in ("api-review-sign", "api-review-act", "api-slide-move", "api-field-move"):
        assert not tokens.permits(token, "POST", name)
    assert not tokens.permits(token, "GET", "api-result-list")


def test_a_record_is_not_found_under_the_address_of_another_site(fill, outsider_client):
    for route, pattern in ROUTES:
        if route.startswith("/sites/") and "<int:" in route:
            answers = replies(outsider_client, fill(route, "thies"), pattern, ["get", "post"])
            assert {reply.status_code for reply in answers} - {405} == {404}, route
