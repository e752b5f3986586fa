import csv
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from diagnosis.history import export
from diagnosis.intake import details, refiling, register
from diagnosis.patients import erasure
from diagnosis.quality import sampling
from diagnosis.quality.models import CrossCheck
from diagnosis.review import readings
from labsite import audit
from labsite.models import Site
from tests.diagnosis import lab
from tests.diagnosis.reporting import signed

TRAIL = "/sites/kisumu/admin/audit/"


def history_page(slide):
    return f"/sites/kisumu/slides/{slide.pk}/history/"


def told(page):
    return [" | ".join([event.what, *event.lines]) for event in page.context["events"]]


def all_shown(client, api, slide):
    """What each way of reading the trail gives."""
    replies = [client.get(TRAIL), client.get(TRAIL, {"q": slide.code})]
    replies += [client.get(history_page(slide), follow=True), client.get(TRAIL[:-1] + ".csv")]
    replies += [api.get(f"/api/v1/audit/{end}", {"site": "kisumu"}) for end in ("", "csv/")]
    return [reply.text for reply in [*replies, api.get(f"/api/v1/slides/{slide.pk}/history/")]]


def test_a_slides_history_is_in_plain_words(site, reviewer, microscopist_client):
    lab.analysed_field(site, reviewer)
    slide = lab.analysed_slide(site, reviewer, infected=2, false_alarms=1)
    details.update_slide(slide, reviewer, rapid_test="falciparum", requester="Dr Okoth")
    reading = readings.open_slide(slide, reviewer)
    lab.decide(reading, reviewer, parasites=2, species=["vivax"])
    count = {"fields": 20, "white_cells": 500, "asexual": 30, "gametocytes": 0}
    lab.act(reading, reviewer, "thick_count", count=count)
    lab.sign(reading, reviewer, count="thick-eyepiece")
    lab.signed_result(site, reviewer, "S2", "P2")

    page = microscopist_client.get(history_page(slide))
    text = "\n".join(told(page))
    for words in (
        "Fields 1, 2",
        "Rapid test: Reactive: P. falciparum",
        "Changed: requester",
        "First reading | Infected: 2",
        "Uninfected: 1",
        "Species: P. vivax",
        "White cells 500, Asexual parasites 30",
        "Version 1: Positive · P. vivax · 480 ",
    ):
        assert words in text
    assert text.count("Signed a result") == 1
    assert not re.search(r"[{}_]|None|Okoth", text)
    french = microscopist_client.get(history_page(slide), headers={"Accept-Language": "fr"})
    assert "Première lecture" in french.text


def test_a_moved_photo_is_in_the_history_of_both_slides(site, reviewer, reviewer_client):
    field = lab.analysed_field(site, reviewer)
    source, target = field.slide, lab.analysed_slide(site, reviewer, "S2", "P2")
    refiling.move_field(field, reviewer, patient="P2", slide="S2", reason="Wrong label")
    for slide in (source, target):
        text = "\n".join(told(reviewer_client.get(history_page(slide))))
        assert "Slide: S1 → S2" in text
        assert "Wrong label" in text


def test_the_trail_is_searched_by_slide_or_patient(site, admin, admin_client, admin_api):
    for slide, patient in [("S1", "KSM-7"), ("S2", "KSM-7"), ("S3", "KSM-8")]:
        lab.signed_result(site, admin, slide, patient)

    def found(text):
        events = admin_client.get(TRAIL, {"q": text}).context["events"]
        rows = admin_api.get("/api/v1/audit/", {"site": "kisumu", "q": text}).json()["results"]
        assert [row["id"] for row in rows] == [event.id for event in events]
        return {event.slide.code for event in events if event.slide}

    assert [found(text) for text in ("s2", "ksm-7", "nobody")] == [{"S2"}, {"S1", "S2"}, set()]
    assert admin_api.get("/api/v1/audit/", {"site": "kisumu", "q": ""}).status_code == 400


def test_the_trail_pages_through_its_own_site_only(site, other_site, admin, admin_client):
    own = [audit.record("site.changed", site, site=site, actor=admin) for _ in range(51)]
    audit.record("site.changed", other_site, site=other_site, actor=admin)
    always = {"person": "Admin", "since": "0001-01-01", "until": "9999-12-31"}
    first = admin_client.get(TRAIL, always).context
    second = admin_client.get(TRAIL, {"before": first["older_than"]}).context
    assert [event.entry for event in first["events"] + second["events"]] == own[::-1]
    assert second["older_than"] is None
    assert admin_client.get(TRAIL, {"until": "2000-01-01"}).context["events"] == []


def test_the_trail_keeps_a_first_reading_from_a_possible_second_reader(
    site, reviewer, admin, admin_client, admin_api
):
    Site.objects.update(second_reader=True)
    slide = lab.analysed_slide(site, reviewer, infected=1)
    reading = readings.open_slide(slide, reviewer)
    lab.decide(reading, reviewer, parasites=1, species=["ovale"])

    def leaks():
        assert admin_client.get(TRAIL, {"action": "reading.species"}).status_code == 200
        return [
            bool(re.search("ovale|Infected", text))
            for text in all_shown(admin_client, admin_api, slide)
        ]

    assert not any(leaks())
    assert not admin_client.get(TRAIL, {"action": "reading.species"}).context["events"]
    lab.sign(reading, reviewer)
    assert not any(leaks())
    second = readings.open_slide(slide, admin)
    assert not any(leaks())
    lab.decide(second, admin, parasites=1, species=["ovale"])
    lab.sign(second, admin)
    assert all(leaks())


def test_an_erased_patient_is_gone_from_the_trail(site, admin, admin_client, admin_api):
    slide = lab.analysed_slide(site, admin, "S-ZAWADI", "P-ZAWADI")
    lab.act(readings.open_slide(slide, admin), admin, "comment", text="ZAWADI has pigment")
    assert all("ZAWADI" in text for text in all_shown(admin_client, admin_api, slide))
    erasure.erase(slide.patient, admin)
    slide.refresh_from_db()
    assert not any("ZAWADI" in text for text in all_shown(admin_client, admin_api, slide))


def test_the_export_keeps_text_as_text_and_has_a_limit(site, admin, admin_client, monkeypatch):
    lab.upload(site, admin, slide="=1+1")
    rows = list(csv.DictReader(admin_client.get(TRAIL[:-1] + ".csv").text.splitlines()))
    assert [row["Slide"] for row in rows] == ["'=1+1"] * 2
    assert audit.history(site).get().action == "audit.exported"
    monkeypatch.setattr(export, "MAX_ENTRIES", 2)
    assert "shorter period" in admin_client.get(TRAIL[:-1] + ".csv", follow=True).text


@pytest.mark.parametrize("query", [{}, {"q": "P1"}])
def test_the_trails_queries_do_not_grow(query, site, admin, admin_client):
    counts = []
    for slides in (["S1"], ["S2", "S3"]):
        for code in slides:
            lab.signed_result(site, admin, code, infected=1)
        admin_client.get(TRAIL, query)
        with CaptureQueriesContext(connection) as queries:
            admin_client.get(TRAIL, query)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_the_history_tells_what_each_reader_found_and_why_it_was_amended(
    site, reviewer, admin, make_member, admin_client
):
    site.second_reader = True
    site.save()
    third = make_member("third", site, "reviewer")
    slide = register.register_slide(site, "P1", "S1", reviewer)
    for user, parasites, answers in [
        (reviewer, 30, {"told": "Dr Sow"}),
        (admin, 0, {}),
        (third, 30, {}),
    ]:
        reading = readings.open_slide(slide, user)
        signed.count(reading, user, signed.thick(parasites))
        result = signed.sign(reading, user, **answers)
    signed.amended(result, third, thick=signed.thick(31))
    lines = "\n".join(told(admin_client.get(history_page(slide))))
    for expected in (
        "First reading | Concluded: Positive · P. falciparum · 480 parasites per µL",
        "Who was told: Dr Sow",
        "Second reading | Concluded: No parasites seen",
        "were examined | Disagrees with the first reader",
        "Reason for the amendment: Recounted",
    ):
        assert expected in lines


def test_a_cross_checker_is_not_shown_with_the_result_of_another(
    site, reviewer, admin, admin_client
):
    result = signed.result(site, reviewer, thick=signed.thick(30))
    sampling.draw(site, timezone.localdate(None, site.zone).replace(day=1))
    check = CrossCheck.objects.get()
    check.reading = readings.start(result.slide, "cross_check", admin, [])
    check.save()
    signed.count(check.reading, admin, signed.thick(0))
    signed.sign(check.reading, admin)
    page = admin_client.get(history_page(result.slide))
    theirs = " ".join(" ".join(e.lines) for e in page.context["events"] if e.who == "admin")
    assert "Concluded: No parasites seen" in theirs
    assert "Compared with version 1, signed by reviewer" in theirs
    assert "Positive" not in theirs
