"""The requests that are timed, as the people of the generated network send them."""

import itertools
import re
import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import urlsplit

import requests

from benchmarks.harness.installation import Installation

Visit = Callable[[], requests.Response]

LARGEST = 1
TODAY = datetime.now(UTC).date()
MONTH, YEAR = (f"start={TODAY - timedelta(days)}&end={TODAY}" for days in (29, 364))
LAST_MONTH = f"month={TODAY.replace(day=1) - timedelta(1):%Y-%m}"

REVIEWERS_PAGES = {
    "Today": "today/",
    "New request": "requests/new/",
    "New request, suggestions": "requests/new/suggestions/?name=sekou+tra",
    "Queue": "queue/",
    "Queue, reminder of repeat smears": "patients/repeats/notice/",
    "Search the queue": "queue/?q=7",
    "Search slides, one match": "slides/?q=s-000777",
    "Search slides, all match": "slides/?q=-0",
    "Search patients by code": "patients/?q=p-000775",
    "Search patients by name": "patients/?q=sekou+traore",
    "Results, today": "results/",
    "Results, by name": "results/?q=sekou+traore",
    "Results, not delivered": "results/?show=undelivered",
    "Slides": "slides/",
    "Slides with parasites": "slides/?show=positive",
    "Patients": "patients/",
    "Cross-checks": "quality/cross-checks/",
    "Practice": "quality/practice/",
    "Stain log": "quality/stain-log/",
    "Daily register": f"register/?day={TODAY - timedelta(2)}",
    "Monthly table": f"month/?{LAST_MONTH}",
    "Field checks": "learning/checks/",
}
ADMINS_PAGES = {
    "Site report, 30 days": "report/",
    "Site report, a year": f"report/?{YEAR}",
    "Audit trail": "admin/audit/",
    "Learning": "learning/",
}
NETWORK_PAGES = {
    "Network, all sites": "network/",
    "District": f"network/district/?{LAST_MONTH}",
    "Network, status": "network/status/",
    "Network, learning": "network/learning/",
}
API_LISTS = {
    "API queue": f"queue/?site=site-{LARGEST}",
    "API search slides": "slides/?search=s-000777",
    "API search patients": "patients/?search=sekou+zoe+traore",
    "API site report, 30 days": f"reports/site/?site=site-{LARGEST}&{MONTH}",
    "API slides": "slides/",
    "API fields": "fields/",
    "API results": "results/",
}


def prepare(server: Installation, smallest: int) -> dict[str, Visit]:
    """At the largest site, unless the name says otherwise."""
    site, api = f"{server.url}/sites/site-{LARGEST}/", f"{server.url}/api/v1/"
    reviewer = _signed_in(server, f"reviewer-2-site-{LARGEST}")
    groups = [
        (reviewer, site, REVIEWERS_PAGES),
        (_signed_in(server, f"admin-1-site-{LARGEST}"), site, ADMINS_PAGES),
        (_signed_in(server, "network"), f"{server.url}/", NETWORK_PAGES),
        (_device(server, LARGEST), api, API_LISTS),
        (_device(server, smallest), api, {"API fields, smallest site": "fields/"}),
    ]
    return _bench(reviewer, site) | {
        name: partial(session.get, base + path, allow_redirects=False)
        for session, base, paths in groups
        for name, path in paths.items()
    }


def _bench(reviewer: requests.Session, site: str) -> dict[str, Visit]:
    take_next = partial(reviewer.post, f"{site}queue/next/")
    address = urlsplit(take_next().url)
    (pk,) = re.findall(r"/(\d+)/", address.path)
    api = f"{address.scheme}://{address.netloc}/api/v1/reviews/{pk}/"
    review = reviewer.get(api).json()
    versions = itertools.count(review["version"])
    cell = f"{review['field_verdicts'][0]['id']}:0"

    def label() -> requests.Response:
        action = {"type": "label", "cells": [cell], "name": "infected"}
        stamp = {"id": uuid.uuid4().hex, "version": next(versions)}
        headers = {"Prefer": "return=minimal"}
        return reviewer.post(f"{api}actions/", json=action | stamp, headers=headers)

    return {"Bench, from Next slide": take_next, "Bench, saving a label": label}


def _signed_in(server: Installation, name: str) -> requests.Session:
    session = requests.Session()
    server.submit(session, f"{server.url}/sign-in/", username=name, password=server.password)
    session.headers["X-CSRFToken"] = session.cookies["smearlab_csrf"]
    return session


def _device(server: Installation, site: int) -> requests.Session:
    admin = _signed_in(server, f"admin-1-site-{site}")
    page = server.submit(admin, f"{server.url}/account/", site=site, name="benchmark").text
    session = requests.Session()
    session.headers["Authorization"] = "Bearer " + re.findall(r"smearlab_[\w-]{40,}", page)[0]
    return session
