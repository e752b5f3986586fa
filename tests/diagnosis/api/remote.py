"""Calls to the API of a running server."""

import requests

from benchmarks.harness.installation import wait_for
from tests.diagnosis import lab


class Remote:
    def __init__(self, url, token):
        self.url, self.token = url, token

    def request(self, method, path, headers=(), **content):
        headers = {"Authorization": f"Bearer {self.token}", **dict(headers)}
        url = f"{self.url}/api/v1/{path}/"
        return requests.request(method, url, headers=headers, timeout=120, **content)

    def get(self, path, **query):
        return _checked(self.request("GET", path, params=query))

    def list(self, path, **query):
        return self.get(path, limit=200, **query)["results"]

    def post(self, path, **body):
        return _checked(self.request("POST", path, json=body))

    def upload(self, site, patient, slide, photo, key=""):
        form = {"site": site, "patient": patient, "slide": slide}
        headers = {"Idempotency-Key": key}
        return self.request("POST", "fields", headers, data=form, files={"image": photo})

    def analysed_review(self, site, code):
        field = f"fields/{_checked(self.upload(site, code, code, lab.photo(infected=2)))['id']}"
        wait_for(lambda: self.get(field)["status"] == "done", "the analysis")
        return self.post(f"slides/{self.get(field)['slide_id']}/review")

    def sign_manual_count(self, review):
        return self.sign(
            review,
            *(
                {"type": "verdict", "field": field["id"], "name": "rejected", "reason": "other"}
                for field in review["field_verdicts"]
            ),
            {"type": "manual_count", "count": {"red_cells": 2000, "asexual": 9, "gametocytes": 0}},
            {"type": "species", "species": ["vivax"]},
        )

    def sign(self, review, *actions):
        path = f"reviews/{review['id']}"
        for action in actions:
            review = self.post(
                f"{path}/actions", id=action["type"], version=review["version"], **action
            )
        seen = {name: review[name] for name in ("version", "revision")}
        return self.post(f"{path}/sign", **seen, gametocytes_seen=False)["result"]


def _checked(reply):
    assert reply.ok, reply.text
    return reply.json()
