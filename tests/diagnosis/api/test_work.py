"""A lab's day through the API alone."""

import io
from datetime import timedelta

import pytest
from django.utils import timezone
from PIL import Image

from diagnosis.models import Field, Slide
from tests.diagnosis import lab
from tests.diagnosis.api.calls import act, get, send, sign, undecided


def codes(client, path, key="code", **query):
    return [row[key] for row in get(client, path, **query)["results"]]


def test_a_patient_is_registered_once_and_found_by_code_or_name(microscopist_api):
    details = {"name": "Aïcha Diop", "sex": "female", "born_on": "2020-02-29"}
    made = send(microscopist_api, "patients", 201, site="KISUMU", code="007", **details)
    send(microscopist_api, "patients", 201, site="kisumu", code="7")
    assert made.items() >= {"code": "007", "site": "kisumu", **details}.items()
    send(microscopist_api, "patients", 409, site="kisumu", code=" 007 ", name="Someone else")
    assert codes(microscopist_api, "patients", code="007 ") == ["007"]
    assert codes(microscopist_api, "patients", search="aicha") == ["007"]
    changed = send(microscopist_api, f"patients/{made['id']}", 200, "patch", sex="")
    assert (changed["sex"], changed["name"]) == ("", "Aïcha Diop")


def test_a_training_sets_stand_ins_are_not_listed(site, microscopist, microscopist_api):
    lab.upload(site, microscopist)
    Slide.objects.update(state=Slide.State.IMPORTED)
    assert codes(microscopist_api, "patients") == []


def test_a_refused_registration_leaves_nothing(microscopist_api):
    send(microscopist_api, "patients", 400, site="kisumu", code="P1", born_on="2999-01-01")
    slide = {"site": "kisumu", "patient": "P1", "code": "S1"}
    send(microscopist_api, "slides", 400, **slide, thick_film_per_ul=400)
    error = send(microscopist_api, "slides", 400, **slide, collected_at="2026-01-05T08:00:00")
    assert "offset" in error["detail"]
    assert codes(microscopist_api, "patients") == []


def test_an_erased_patient_is_shown_without_details(site, reviewer, reviewer_api):
    lab.signed_result(site, reviewer).patient.identity.delete()
    (patient,) = get(reviewer_api, "patients")["results"]
    assert (patient["is_erased"], patient["code"], patient["name"]) == (True, None, None)
    assert codes(reviewer_api, "results", "patient") == ["(erased)"]


def test_a_manual_count_needs_no_photo(reviewer_api):
    named = {"site": "kisumu", "patient": "P1", "code": "S1"}
    slide = send(reviewer_api, "slides", 201, **named, collected_at="2026-01-05T08:00:00+03:00")
    assert (
        send(reviewer_api, "slides", 200, **named, red_cells_per_ul=4_000_000)["id"] == slide["id"]
    )
    send(reviewer_api, "slides", 409, **named | {"patient": "P2"})
    review = send(reviewer_api, f"slides/{slide['id']}/review")
    count = {"red_cells": 2000, "asexual": 20, "gametocytes": 0}
    review = act(reviewer_api, review, "manual_count", count=count)
    review = act(reviewer_api, review, "species", species=["vivax"])
    result = sign(reviewer_api, review, gametocytes_seen=False)["result"]
    assert (result["method"], result["finding"]["per_ul"]) == ("manual", 40_000)
    assert result["collected_at"] == "2026-01-05T05:00:00Z"


def test_from_the_queue_to_an_amended_result(site, microscopist, microscopist_api, reviewer_api):
    field = lab.analysed_field(site, microscopist, infected=2, false_alarms=3)
    review = send(microscopist_api, "queue/next", site="kisumu")["review"]
    suspects = undecided(review)
    assert len(suspects) == 5
    assert send(reviewer_api, "queue/next", site="kisumu") == {
        "review": None,
        "standing": "with_others",
    }
    review = act(microscopist_api, review, "label", cells=suspects[:1], name="infected")
    assert review["finding"]["films"]["thin"]["asexual"] == 0
    assert sign(microscopist_api, review, 403)["code"] == "reviewer_only"
    send(microscopist_api, f"reviews/{review['id']}/hand-over", 204)

    review = stale = send(reviewer_api, "queue/next", site="kisumu")["review"]
    assert sign(reviewer_api, review, 409)["code"] == review["blockers"][0]["code"] == "undecided"
    review = act(reviewer_api, review, "label", cells=suspects[:1], name="infected")
    assert act(reviewer_api, stale, "dismiss", 409, cells=suspects)["code"] == "stale"
    seen = {name: review[name] for name in ("version", "revision")}
    early = send(reviewer_api, f"reviews/{review['id']}/preliminary", 201, **seen, told="Ward 3")
    assert (early["status"], early["note"], early["current"]) == ("preliminary", "Ward 3", False)
    review = act(reviewer_api, review, "dismiss", cells=suspects)
    review = act(reviewer_api, review, "species", species=["falciparum"])
    final = sign(reviewer_api, review, gametocytes_seen=False)["result"]
    assert (final["status"], final["finding"]["films"]["thin"]["percent"]) == ("final", 2.5)

    review = send(reviewer_api, f"slides/{field.slide_id}/reopen")
    review = act(reviewer_api, review, "label", cells=suspects[1:2], name="infected")
    assert sign(reviewer_api, review, 400, gametocytes_seen=False)["code"] == "note_required"
    sign(reviewer_api, review, gametocytes_seen=False, reason="A second ring")
    assert codes(reviewer_api, "results", "status", patient="p1") == [
        "amended",
        "final",
        "preliminary",
    ]
    (standing,) = get(reviewer_api, "results", current="true", urgent="true")["results"]
    assert (standing["finding"]["films"]["thin"]["percent"], standing["note"]) == (
        5,
        "A second ring",
    )
    assert codes(reviewer_api, "results", "version", current="false") == [2, 1]
    assert get(reviewer_api, f"results/{final['id']}")["finding"] == final["finding"]
    pdf = reviewer_api.get(standing["pdf_url"], headers={"Accept": "application/pdf"})
    assert pdf.content.startswith(b"%PDF")


@pytest.mark.parametrize(
    ("mistake", "named"),
    [({"stgae": "gametocyte"}, "stgae"), ({"cells": [1]}, "cells"), ({"name": "sick"}, "name")],
)
def test_a_mistaken_action_is_refused_whole(site, reviewer, reviewer_api, mistake, named):
    slide = lab.analysed_slide(site, reviewer, infected=1)
    review = send(reviewer_api, f"slides/{slide.pk}/review")
    action = {"cells": undecided(review), "name": "infected"} | mistake
    assert list(act(reviewer_api, review, "label", 400, **action)["errors"]) == [named]
    assert get(reviewer_api, f"reviews/{review['id']}") == review


def test_the_queue_keeps_its_order_across_pages(site, reviewer, reviewer_api):
    for code, infected, hours in [("old", 0, 9), ("heavy", 6, 0), ("new", 0, 0), ("mid", 0, 5)]:
        slide = lab.analysed_slide(site, reviewer, code, code, infected=infected)
        Slide.objects.filter(pk=slide.pk).update(due_at=timezone.now() - timedelta(hours=hours))
    seen, url = [], "/api/v1/queue/?site=kisumu&limit=1"
    while url:
        page = reviewer_api.get(url).json()
        seen, url = seen + page["results"], page["next"]
    assert [entry["code"] for entry in seen] == ["heavy", "old", "mid", "new"]
    assert seen[0]["reasons"][0] == "Suspected parasitaemia 15.0%"
    assert codes(reviewer_api, "queue", site="kisumu", suspected_high="true") == ["heavy"]
    assert codes(reviewer_api, "queue", site="kisumu", search="MI") == ["mid"]


def test_a_lease_is_kept_and_given_up(site, reviewer, reviewer_api, admin_api):
    slide = lab.analysed_slide(site, reviewer)
    lease = f"reviews/{send(reviewer_api, f'slides/{slide.pk}/review')['id']}/lease"
    send(reviewer_api, lease, 204, "put")
    send(admin_api, lease, 204, "delete")
    assert send(admin_api, lease, 409, "put")["code"] == "leased"
    assert get(admin_api, f"slides/{slide.pk}")["leased_to"] == "reviewer"
    send(reviewer_api, lease, 204, "delete")
    send(admin_api, lease, 204, "put")


def test_fields_give_advice_cells_and_pictures(site, reviewer, reviewer_api):
    field = lab.analysed_field(site, reviewer, flags=["blurred"])
    waiting = lab.upload(site, reviewer, "S2")
    (listed,) = get(reviewer_api, "fields", slide="s1", status="done")["results"]
    assert (listed["red_cells"], listed["warnings"][0]["code"]) == (40, "blurred")
    assert "Refocus" in listed["warnings"][0]["advice"]
    assert "analysis" not in get(reviewer_api, f"fields/{waiting.pk}")
    get(reviewer_api, f"fields/{waiting.pk}/preview", 404)

    review = send(reviewer_api, f"slides/{field.slide_id}/review")
    cells = get(reviewer_api, f"reviews/{review['id']}/cells", field_id=field.pk)["cells"]
    assert sum(cell["name"] == "uninfected" for cell in cells) == 40
    get(reviewer_api, f"reviews/{review['id']}/cells", 404, field_id=waiting.pk)
    box = dict(zip(["x0", "y0", "x1", "y1"], cells[0]["box"], strict=True))
    crop = reviewer_api.get(f"/api/v1/fields/{field.pk}/crop/", box)
    assert Image.open(io.BytesIO(crop.content)).size == (192, 192)
    get(reviewer_api, f"fields/{field.pk}/crop", 400, **box | {"x1": field.width + 1})


def test_what_was_misfiled_or_failed_is_put_right(site, microscopist, microscopist_api):
    field = lab.upload(site, microscopist)
    Field.objects.update(status="failed", failure="killed")
    assert "worker stopped" in get(microscopist_api, f"fields/{field.pk}")["error"]
    assert send(microscopist_api, f"fields/{field.pk}/retry")["status"] == "queued"
    moved = send(
        microscopist_api, f"fields/{field.pk}/move", patient="P2", slide="S2", reason="Typo"
    )
    assert (moved["patient"], moved["slide"]) == ("P2", "S2")
    slide = send(microscopist_api, f"slides/{moved['slide_id']}/move", patient="P3", reason="Again")
    assert slide["patient"] == "P3"
    send(microscopist_api, f"slides/{field.slide_id}/withdraw", reason="Empty")
    assert codes(microscopist_api, "slides", state="withdrawn") == ["S1"]


def test_changing_a_signed_slide_asks_for_an_amendment(site, reviewer, reviewer_api):
    slide = f"slides/{lab.signed_result(site, reviewer).slide_id}"
    send(reviewer_api, f"{slide}/reopen")
    assert send(reviewer_api, f"{slide}/call-off-amendment")["state"] == "signed"
    assert send(reviewer_api, slide, 200, "patch", thick_film="seen")["awaits_amendment"]


@pytest.fixture
def clear_result(site, reviewer):
    site.minimum_cells, site.cross_check_share = 10, 0
    site.save()
    return lab.signed_result(site, reviewer)


def test_no_parasite_comes_with_its_limit_and_a_reminder(clear_result, microscopist_api):
    finding = get(microscopist_api, f"results/{clear_result.pk}")["finding"]
    assert finding["headline"] == "No parasites seen in 40 red cells"
    assert finding["missed_per_ul"] == 468_750
    assert codes(microscopist_api, "repeats", "slide", site="kisumu") == ["S1"]
    send(
        microscopist_api, f"slides/{clear_result.slide_id}/dismiss-repeat", 204, reason="elsewhere"
    )
    assert codes(microscopist_api, "repeats", site="kisumu") == []


def test_practice_is_marked(clear_result, microscopist_api):
    given_up = send(microscopist_api, "practice/next", site="kisumu")["review"]
    send(microscopist_api, "practice/abandon", 204, site="kisumu")
    review = send(microscopist_api, "practice/next", site="kisumu")["review"]
    assert review["id"] != given_up["id"]
    sign(microscopist_api, review)
    assert codes(microscopist_api, "practice", "detection", site="kisumu") == [True]


def test_the_site_report_counts_the_day(site, clear_result, admin_api):
    today = timezone.localdate(None, site.zone)
    report = get(admin_api, "reports/site", site="kisumu", start=today, end=today)
    assert (report["totals"]["signed"], report["totals"]["none_seen"]) == (1, 1)
