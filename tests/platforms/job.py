"""The main job, through the API of a server that runs anywhere."""

from benchmarks.harness.installation import wait_for
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis.api.remote import Remote

SITE, PERSON = "lab", "amina"


def patiently(condition, what):
    return wait_for(condition, what, seconds=600, every=1)


def photo(seed):
    return encode(draw_field(seed, infected=3).pixels)


def set_up(lab):
    lab.run("add-site", SITE)
    return Remote(lab.url, lab.add_user(PERSON, SITE, "admin"))


def upload(api, seed):
    reply = api.upload(SITE, f"P{seed}", f"S{seed}", photo(seed))
    assert reply.status_code == 201, reply.text
    return reply.json()["id"]


def analysed(api, field_id):
    path = f"fields/{field_id}"
    patiently(lambda: api.get(path)["status"] in ("done", "failed"), "the analysis")
    field = api.get(path)
    assert field["status"] == "done", field
    return field


def sign(api, field):
    """Confirm one cell and dismiss the other suspects. Returns the result."""
    review = api.post(f"slides/{field['slide_id']}/review")
    suspect, *others = (cell["id"] for cell in review["cells"] if cell["undecided"])
    result = api.sign(
        review,
        {"type": "verdict", "field": field["id"], "name": "accepted"},
        {"type": "label", "cells": [suspect], "name": "infected"},
        *([{"type": "dismiss", "cells": others}] if others else []),
        {"type": "species", "species": ["falciparum"]},
    )
    assert result["finding"]["outcome"] == "positive"
    return result


def records(api, field, result):
    """What must be the same after a restore or a move. It also makes the result's PDF."""
    assert api.request("GET", f"results/{result['id']}/pdf").content.startswith(b"%PDF")
    image = api.request("GET", f"fields/{field['id']}/image")
    assert image.ok
    cells = api.get(f"fields/{field['id']}")["analysis"]["cells"]
    return api.get(f"results/{result['id']}")["finding"], cells, image.content
