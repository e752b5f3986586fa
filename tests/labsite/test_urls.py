"""Walks the URL table, so that a new URL is tested without anyone remembering to."""

import re
import uuid

import pytest
from django.urls import URLResolver, get_resolver

from labsite import tokens
from labsite.models import ApiToken

PUBLIC = {"healthz", "set-language", "sign-in", "sign-out", "setup", "set-password"}
PUBLIC |= {"capture-app", "capture-manifest", "capture-worker", "capture-pair"}

# The statuses that a microscopist, a reviewer, the site's admin and the network admin get.
ANYONE = (200, 200, 200, 200)
ADMINS = (403, 403, 200, 200)
ADMINS_BY_POST = (403, 403, 405, 405)
EXPECTED = {
    "account": ANYONE,
    "change-name": ANYONE,
    "change-password": ANYONE,
    "revoke-token": (405, 405, 405, 405),
    "network": (403, 403, 403, 200),
    "site-people": ADMINS,
    "site-add-person": ADMINS,
    "site-person": ADMINS,
    "site-settings": ADMINS,
    "site-remove-person": ADMINS_BY_POST,
    "site-password-link": ADMINS_BY_POST,
    "site-revoke-token": ADMINS_BY_POST,
    "site-audit": (403, 403, 200, 404),
}

# The other apps' pages under a site, by the lowest role that gets past the door. Some then ask
# for more, such as a reviewer to sign, which their own tests cover.
OPEN_TO = {
    "microscopist": """
        queue queue-next bench bench-sheet bench-act bench-lease bench-sign bench-preliminary
        bench-leave bench-explanations upload upload-field upload-progress capture slides slide slide-open
        slide-edit slide-move slide-withdraw field-photo field-preview field-tiles field-retry
        field-move cell-crop result result-example result-pdf result-fhir patients patient
        repeats repeat-notice repeat-dismiss quality practice practice-start practice-abandon
        practice-score
    """,
    "reviewer": """
        slide-amend slide-call-off cross-checks cross-check-start cross-check-give-back
        cross-check-done exports results-csv dhis2-json learning field-checks field-check-open
        field-check-offer field-check-open-slide field-check-done
    """,
    "admin": """
        report report-csv dhis2-mapping import-patients patient-erase buffer bundle-pin bundle-unpin run-start
        run run-progress run-cancel run-override learning-report learning-report-json
        learning-report-csv learning-settings
    """,
}
# These show no patient, so the network admin needs no role at the site.
ALSO_FOR_NETWORK_ADMIN = """
    learning bundle-pin bundle-unpin run-start run run-progress run-cancel run-override
    learning-report learning-report-json learning-report-csv learning-settings
"""
PAGES_OF_NO_SITE = {"home", "load-demo", "network-learning", "bundle-roll-back"}


def walk(patterns, prefix="/"):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from walk(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern), pattern


ROUTES = [(route, pattern) for route, pattern in walk(get_resolver().url_patterns)]
PRIVATE = [(route, pattern) for route, pattern in ROUTES if pattern.name not in PUBLIC]


def fill(route, **known):
    def example(match):
        kind, name = match.groups()
        return str({"code": "kisumu", **known}.get(name, uuid.UUID(int=1) if kind == "uuid" else 1))

    return re.sub(r"<(?:(\w+):)?(\w+)>", example, route)


def test_every_url_needs_signing_in(site, client):
    for route, _ in PRIVATE:
        reply = client.get(fill(route))
        if route.startswith("/api/"):
            assert reply.status_code == 401 or reply.url.startswith("/sign-in/"), route
        else:
            assert reply.url.startswith("/sign-in/"), route


@pytest.mark.parametrize("method", ["get", "post"])
def test_every_url_of_a_site_is_not_found_for_an_outsider(site, outsider_client, method):
    routes = [route for route, _ in PRIVATE if route.startswith("/sites/")]
    statuses = {
        route: getattr(outsider_client, method)(fill(route)).status_code for route in routes
    }
    assert statuses == dict.fromkeys(routes, 404)


def test_each_role_gets_what_it_should(
    site, reviewer, microscopist_client, reviewer_client, admin_client, network_admin_client
):
    tokens.issue(reviewer, site, "phone")
    ids = {"user_id": reviewer.pk, "token_id": ApiToken.objects.get().pk}
    clients = (microscopist_client, reviewer_client, admin_client, network_admin_client)
    statuses = {
        pattern.name: tuple(client.get(fill(route, **ids)).status_code for client in clients)
        for route, pattern in PRIVATE
        if pattern.lookup_str.startswith("labsite.")
    }
    assert statuses == EXPECTED


def test_every_other_page_opens_from_the_role_that_is_listed_for_it(
    microscopist_client, reviewer_client, admin_client, network_admin_client
):
    clients = {
        "microscopist": microscopist_client,
        "reviewer": reviewer_client,
        "admin": admin_client,
    }
    lowest = {}
    for route, pattern in PRIVATE:
        if route.startswith("/api/") or pattern.name in {*EXPECTED, *PAGES_OF_NO_SITE}:
            continue
        url = fill(route)
        if pattern.name not in ALSO_FOR_NETWORK_ADMIN.split():
            assert network_admin_client.get(url).status_code == 404, route
        lowest[pattern.name] = next(
            role for role, client in clients.items() if client.get(url).status_code != 403
        )
    assert lowest == {name: role for role, names in OPEN_TO.items() for name in names.split()}
