"""An urgent count comes first, and the ward is told of whatever changes treatment."""

from datetime import timedelta

import pytest
from django.utils import timezone

from diagnosis.intake import details, refiling, today
from diagnosis.models import Delivery
from diagnosis.patients.details import update_patient
from diagnosis.quality import cross_checks
from diagnosis.quality.models import MonthlySample
from diagnosis.results import amendments, delivery, direct, signing
from diagnosis.review import queue, readings
from labsite import sites
from tests.diagnosis import lab
from tests.diagnosis.results import eyepiece
from tests.diagnosis.results.eyepiece import CLEAR, HEAVY, LIGHT

TODAY = "/sites/kisumu/today/"


@pytest.fixture
def slide(site, reviewer):
    return eyepiece.request(site, reviewer)


def urgent_today(site, user):
    return [slide.code for slide in today.work(site, user).urgent_slides]


def calls():
    return list(Delivery.objects.to_call().values_list("call_reason", flat=True))


def amend(slide, reviewer, count, species=("falciparum",)):
    amendments.reopen(slide, reviewer)
    return eyepiece.read(slide, reviewer, count, species, reason="Read again")


def test_an_urgent_count_that_is_handed_over_comes_first(
    site, slide, microscopist, reviewer, reviewer_client
):
    reading = readings.open_slide(eyepiece.request(site, reviewer, "S2", "P2"), microscopist)
    count = {"red_cells": 1000, "asexual": 150, "gametocytes": 0}
    lab.act(reading, microscopist, "manual_count", count=count)
    readings.hand_over(reading, microscopist)
    assert urgent_today(site, reviewer) == ["S2"]
    for page in (TODAY, "/sites/kisumu/queue/?show=high"):
        assert "Urgent count, to sign" in reviewer_client.get(page).text
    assert queue.take_next(site, reviewer) == reading


def test_a_measured_blood_count_makes_an_open_count_urgent_or_not(site, slide, microscopist):
    eyepiece.count(slide, microscopist, HEAVY | {"asexual": 4000})
    for white_cells, expected in [(16_000, ["S1"]), (4000, [])]:
        details.update_slide(slide, microscopist, white_cells_per_ul=white_cells)
        assert urgent_today(site, microscopist) == expected


def test_a_new_limit_makes_an_open_count_urgent_or_not(site, slide, microscopist, admin):
    eyepiece.count(slide, microscopist, HEAVY | {"asexual": 4000})
    for percent, expected in [(2, ["S1"]), (5, [])]:
        sites.change(site, {"urgent_percent": percent}, actor=admin)
        assert urgent_today(site, microscopist) == expected


def test_a_cross_check_that_finds_an_urgent_count_comes_first(site, reviewer, admin):
    slide = lab.analysed_slide(site, reviewer, infected=3)
    cross_checks.enter(lab.read(slide, reviewer, parasites=1))
    check = cross_checks.start_next(site, admin)
    lab.decide(check, admin, parasites=3, species=["vivax"])
    lab.sign(check, admin)
    lab.act(readings.open_slide(slide, reviewer), reviewer, "comment", text="Looking again")
    assert [each.rank for each in queue.entries(site, reviewer)] == [0]


@pytest.mark.usefixtures("two_readers_needed")
def test_an_urgent_reading_is_listed_by_name_after_a_mild_preliminary_result(
    slide, reviewer, microscopist_client
):
    update_patient(slide.patient, reviewer, name="Zawadi Achieng")
    details.update_slide(slide, reviewer, ward="Maternity")
    reading = eyepiece.count(slide, reviewer, LIGHT)
    signing.send_preliminary(reading, reviewer, told="Dr Sow", **lab.as_seen(reading))
    eyepiece.read(slide, reviewer, HEAVY)
    row = microscopist_client.get(TODAY).text.split("Urgent reading")[1].split("</li>")[0]
    assert all(text in row for text in ("Zawadi Achieng", "Maternity", "320,000"))


@pytest.mark.parametrize(
    ("first", "then", "species", "expected"),
    [
        (LIGHT, HEAVY, "falciparum", ["urgent"]),
        (HEAVY, LIGHT, "falciparum", ["not_urgent"]),
        (LIGHT, CLEAR, "falciparum", ["reversed"]),
        (CLEAR, LIGHT, "falciparum", ["reversed"]),
        (LIGHT, LIGHT, "vivax", ["species"]),
        (LIGHT, LIGHT | {"asexual": 35}, "falciparum", []),
    ],
)
def test_a_call_is_owed_until_it_is_made(slide, reviewer, first, then, species, expected):
    eyepiece.read(slide, reviewer, first, told="Dr Sow")
    amend(slide, reviewer, then, [species])
    assert calls() == expected
    result = amend(slide, reviewer, then, [species])
    assert calls() == expected
    delivery.record_call(result, reviewer, "Dr Sow")
    assert calls() == []


def test_an_urgent_result_that_nobody_was_told_of_stays_listed(slide, reviewer, reviewer_client):
    eyepiece.read(slide, reviewer, HEAVY)
    amend(slide, reviewer, LIGHT)
    assert "No longer urgent" in reviewer_client.get(TODAY).text
    refiling.void_slide(slide, reviewer, reason="Another patient's")
    assert calls() == ["void"]


@pytest.mark.parametrize("was_misdated", [False, True])
def test_parasites_on_day_3_are_listed_once(site, slide, reviewer, was_misdated):
    day_0 = timezone.now() - timedelta(days=3)
    details.update_slide(slide, reviewer, collected_at=day_0)
    eyepiece.read(slide, reviewer, LIGHT)
    follow_up = eyepiece.request(site, reviewer, "S2")
    if was_misdated:
        details.update_slide(follow_up, reviewer, collected_at=day_0)
        eyepiece.read(follow_up, reviewer, LIGHT)
        assert calls() == []
        details.update_slide(follow_up, reviewer, collected_at=timezone.now())
    result = eyepiece.read(follow_up, reviewer, LIGHT, reason="Wrong day")
    assert calls() == ["persisting"]
    delivery.record_call(result, reviewer, "Dr Sow")
    amend(follow_up, reviewer, LIGHT)
    assert calls() == []


def test_day_3_is_listed_though_its_signer_is_cross_checking_day_0(site, slide, reviewer, admin):
    details.update_slide(slide, reviewer, collected_at=timezone.now() - timedelta(days=3))
    sample = MonthlySample.objects.create(site=site, month=timezone.localdate())
    cross_checks.enter(eyepiece.read(slide, reviewer, LIGHT), sample)
    assert cross_checks.start_next(site, admin, glass=True)
    eyepiece.read(eyepiece.request(site, admin, "S2"), admin, LIGHT)
    assert calls() == ["persisting"]


@pytest.mark.parametrize(("has_cleared", "expected"), [(False, ["persisting"]), (True, [])])
def test_day_3_is_listed_when_day_0_is_signed_after_it(
    site, slide, reviewer, has_cleared, expected
):
    day_3 = eyepiece.request(site, reviewer, "S2")
    for each, days_ago in ((slide, 7), (day_3, 3)):
        details.update_slide(each, reviewer, collected_at=timezone.now() - timedelta(days_ago))
    eyepiece.read(day_3, reviewer, LIGHT)
    if has_cleared:
        eyepiece.read(eyepiece.request(site, reviewer, "S3"), reviewer, CLEAR)
    assert calls() == []
    eyepiece.read(slide, reviewer, LIGHT)
    assert calls() == expected


@pytest.mark.parametrize(("then", "expected"), [("falciparum", ["species"]), ("other", [])])
def test_a_rapid_test_that_names_another_species_is_listed(slide, microscopist, then, expected):
    details.update_slide(slide, microscopist, rapid_test="other")
    direct.issue_rapid_test(slide, microscopist)
    details.update_slide(slide, microscopist, rapid_test=then, reason="Misread")
    assert calls() == expected
