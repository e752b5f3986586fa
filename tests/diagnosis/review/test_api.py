"""The review actions and their answers, through the REST API."""

import random
import uuid

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from diagnosis.models import Analysis, Note, Reading, Slide
from diagnosis.patients import erasure
from diagnosis.review import readings
from labsite.models import AuditEntry
from tests.diagnosis import lab
from tests.diagnosis.api.calls import act, get, send, sign, undecided

CLEAR = {"fields": 100, "white_cells": 0, "asexual": 0, "gametocytes": 0}
POSITIVE = {"fields": 30, "white_cells": 500, "asexual": 30, "gametocytes": 0}


@pytest.fixture
def glass(reviewer_api):
    """The id of a slide with no photo."""
    return send(reviewer_api, "slides", 201, site="kisumu", patient="P1", code="S1")["id"]


def take(client):
    return send(client, "queue/next", site="kisumu")["review"]


def minimal(client, review, type, **action):
    action |= {"id": uuid.uuid4().hex, "version": review["version"], "type": type}
    address, headers = f"/api/v1/reviews/{review['id']}/actions/", {"Prefer": "return=minimal"}
    return action["id"], client.post(address, action, "application/json", headers=headers).json()


def test_a_thick_film_is_counted_signed_and_amended(reviewer_api, glass):
    review = act(reviewer_api, take(reviewer_api), "thick_count", count=CLEAR)
    key, answer = minimal(reviewer_api, review, "thick_count", count=POSITIVE)
    assert (answer["finding"]["outcome"], answer["finding"]["per_ul"]) == ("positive", 480)
    review = act(reviewer_api, answer, "undo", of=key)
    assert (review["thick_count"], review["finding"]["outcome"]) == (CLEAR, "none_seen")

    review = act(reviewer_api, review, "thick_count", count=POSITIVE)
    stages = {"vivax": ["schizont", "ring"], "falciparum": ["ring"]}
    review = act(reviewer_api, review, "species", species=list(stages), stages=stages)
    review = act(reviewer_api, review, "comment", text="Pigment")
    assert sign(reviewer_api, review)["result"]["finding"]["films"]["thick"]["per_ul"] == 480
    amended = send(reviewer_api, f"slides/{glass}/reopen")
    assert (amended["thick_count"], amended["comment"]) == (POSITIVE, "Pigment")
    amended = act(reviewer_api, amended, "species", species=["vivax"])
    assert amended["stages"] == {"vivax": ["ring", "schizont"]}


def test_claimed_fields_can_be_looked_at_without_saving_them(reviewer_api, glass):
    review = act(reviewer_api, take(reviewer_api), "thick_count", count=CLEAR | {"fields": 3})
    address = f"/api/v1/reviews/{review['id']}/"
    preview = reviewer_api.get(address, {"fields_read": 100}).json()
    assert preview["finding"]["outcome"] == "none_seen"
    assert reviewer_api.get(address, {"fields_read": -1}).status_code == 400
    assert reviewer_api.get(address).json() == review


def test_a_microscopists_species_is_shown_as_a_proposal(microscopist_api, reviewer_api, glass):
    review = act(microscopist_api, take(microscopist_api), "species", species=["vivax"])
    review = act(microscopist_api, review, "thick_count", count=POSITIVE)
    send(microscopist_api, f"reviews/{review['id']}/hand-over", 204)
    review = take(reviewer_api)
    assert (review["species"], review["species_proposed_by"]) == (["vivax"], "microscopist")
    assert act(reviewer_api, review, "species", species=["ovale"])["species_proposed_by"] is None


def test_a_second_reader_counts_the_glass_blind(site, reviewer_api, admin_api, glass):
    site.second_reader = True
    site.save()
    first = act(reviewer_api, take(reviewer_api), "thick_count", count=CLEAR)
    assert sign(reviewer_api, first)["result"] is None
    second = take(admin_api)
    assert (second["kind"], second["thick_count"]) == ("second", None)
    second = act(admin_api, second, "thick_count", count=CLEAR)
    assert sign(admin_api, second)["result"]["finding"]["outcome"] == "none_seen"


@pytest.mark.parametrize(("has_work", "status"), [(True, 409), (False, 200)])
def test_who_saw_the_first_readers_work_cannot_read_second(
    site, reviewer_api, admin_api, glass, has_work, status
):
    site.second_reader = True
    site.save()
    first = take(reviewer_api)
    if has_work:
        first = act(reviewer_api, first, "thick_count", count=CLEAR)
    get(admin_api, f"reviews/{first['id']}")
    sign(reviewer_api, act(reviewer_api, first, "thick_count", count=CLEAR))
    send(admin_api, f"slides/{glass}/review", status)


def test_a_comment_is_erased_with_its_patient(reviewer_api, admin, glass):
    act(reviewer_api, take(reviewer_api), "comment", text="Mother is Achieng")
    assert "Achieng" not in str(list(AuditEntry.objects.values()))
    erasure.erase(Slide.objects.get().patient, admin)
    assert Note.objects.get().text == ""


@pytest.mark.parametrize(
    "action",
    [
        {"type": "thick_count", "count": CLEAR | {"white_cells_per_ul": 4000}},
        {"type": "thick_count", "count": CLEAR | {"asexual": -1}},
        {"type": "thick_count", "count": {"fields": 100}},
        {"type": "species", "species": ["vivax"], "stages": {"ovale": ["ring"]}},
        {"type": "dismiss", "cells": [0] * 600_000},
        {"type": "species", "species": [], "stages": {"vivax": [0] * 600_000}},
    ],
    ids=lambda action: action["type"],
)
def test_a_bad_action_gets_a_short_refusal(reviewer_api, glass, action):
    assert len(str(act(reviewer_api, take(reviewer_api), status=400, **action))) < 1000
    assert Reading.objects.get().version == 0


def test_minimal_answers_agree_with_the_whole_review(site, reviewer, reviewer_api):
    """Whatever the actions, and although fields arrive between them."""
    chance = random.Random(7)
    for _ in range(2):
        lab.analysed_field(site, reviewer, red_cells=12, infected=4)
    review, key = take(reviewer_api), None
    for step in range(40):
        if step % 15 == 14:
            lab.analysed_field(site, reviewer, red_cells=12, infected=1)
        field = chance.choice(review["field_verdicts"])["id"]
        cells = [f"{field}:{index}" for index in chance.sample(range(12), chance.choice([1, 1, 3]))]
        action = chance.choice(
            [
                {"type": "label", "cells": cells, "name": "infected"},
                {"type": "label", "cells": cells, "name": "infected", "stage": "gametocyte"},
                {"type": "label", "cells": cells, "name": chance.choice(["unsure", "white_cell"])},
                {"type": chance.choice(["dismiss", "clear"]), "cells": cells},
                {"type": "verdict", "field": field, "name": "rejected", "reason": "focus"},
                {"type": "verdict", "field": field, "name": ""},
                {"type": "verdict", "field": field, "name": "accepted"},
                {"type": "undo", "of": key or "none"},
            ]
        )
        key, answer = minimal(reviewer_api, review, **action)
        review = get(reviewer_api, f"reviews/{review['id']}")
        if "code" not in answer:
            assert not answer.pop("recounted", False) or action["type"] in ("verdict", "undo")
            assert set(answer) == {"id", "version", "revision", "finding", "cells"}
            assert answer["finding"] == review["finding"]
            if action["type"] in ("label", "clear"):
                assert [cell["id"] for cell in answer["cells"]] == cells
    assert review["version"] > 20


def test_a_label_reads_only_its_own_field(site, reviewer, reviewer_api, monkeypatch):
    def cost(slide, fields):
        for _ in range(fields):
            pk = lab.analysed_slide(site, reviewer, slide, red_cells=40, infected=1).pk
        review = send(reviewer_api, f"slides/{pk}/review")
        analyses_read.clear()
        with CaptureQueriesContext(connection) as queries:
            minimal(reviewer_api, review, "label", cells=undecided(review)[:1], name="infected")
        return len(queries), len(analyses_read)

    analyses_read, read_rows = [], Analysis.read_rows
    counting = staticmethod(lambda rows: analyses_read.append(1) or read_rows(rows))
    monkeypatch.setattr(Analysis, "read_rows", counting)
    assert cost("SMALL", 1) == cost("LARGE", 6)


def test_doubtful_and_white_cells_follow_the_suspects(site, reviewer, reviewer_api):
    lab.analysed_field(site, reviewer, infected=1, doubtful=24, white_cells=2, red_cells=60)
    review = take(reviewer_api)
    assert [c["group"] for c in review["cells"]] == ["suspect", *["doubtful"] * 24, *["other"] * 2]
    first, *rest = (cell["id"] for cell in review["cells"])
    review = act(reviewer_api, review, "label", cells=[first], name="uninfected")
    review = act(reviewer_api, review, "dismiss", cells=rest[-3:])
    assert [(cell["name"], cell["how"]) for cell in review["cells"] if cell["author"]] == [
        ("uninfected", "single"),
        ("uninfected", "batch"),
        *[("white_cell", "batch")] * 2,
    ]


def test_practice_hides_the_models_opinion(site, reviewer, microscopist, microscopist_api):
    result = lab.signed_result(site, reviewer, infected=3)
    [field] = result.snapshot["counted_fields"]
    practice = readings.start(result.slide, Reading.Kind.PRACTICE, microscopist, [field])
    review = get(microscopist_api, f"reviews/{practice.pk}")
    assert (review["cells"], review["blockers"], review["patient"]) == ([], [], None)
    cells = get(microscopist_api, f"reviews/{practice.pk}/cells", field_id=field)["cells"]
    assert not any(c["p_infected"] or c["undecided"] or c["tile"] is not None for c in cells)
    assert "infected" not in {cell[name] for cell in cells for name in ("name", "model_name")}


def test_a_field_check_takes_only_labels(site, reviewer, reviewer_api):
    result = lab.signed_result(site, reviewer)
    fields = result.snapshot["counted_fields"]
    check = readings.start(result.slide, Reading.Kind.FIELD_CHECK, reviewer, fields)
    review = get(reviewer_api, f"reviews/{check.pk}")
    assert [blocker["code"] for blocker in review["blockers"]] == ["not_checked"]
    act(reviewer_api, review, "species", 400, species=["vivax"])
    act(reviewer_api, review, "thick_count", 400, count=CLEAR)
    act(reviewer_api, review, "manual_count", 400, count=None)
