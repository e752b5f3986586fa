import random
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.urls import reverse
from django.utils import timezone

from diagnosis.exceptions import Conflict
from diagnosis.intake import refiling
from diagnosis.models import Reading, Result, Slide
from diagnosis.quality import cross_checks, practice
from diagnosis.quality.models import Comparison, CrossCheck
from diagnosis.results import amendments
from diagnosis.review import leases, readings
from labsite import audit
from labsite.models import Role
from tests.diagnosis import lab


@pytest.fixture
def site(site):
    site.cross_check_share, site.minimum_cells = 1, 10
    site.save()
    return site


@pytest.fixture
def checker(make_member, site):
    return make_member("checker", site, Role.REVIEWER)


def signed(site, reviewer, *, parasites, slide="SLIDE-A"):
    """A slide with two suspect cells, of which the reviewer confirms `parasites`."""
    return lab.read(lab.analysed_slide(site, reviewer, slide, infected=2), reviewer, parasites)


def check(site, checker, parasites, species=("falciparum",)):
    reading = cross_checks.start_next(site, checker)
    lab.decide(reading, checker, parasites, species)
    lab.sign(reading, checker)
    return CrossCheck.objects.get(reading=reading)


def test_the_sites_share_of_slides_is_drawn(site, reviewer, monkeypatch):
    result = signed(site, reviewer, parasites=0)
    monkeypatch.setattr(cross_checks, "lottery", random.Random(1))
    drawn = {}
    for share in (0, 0.2, 1):
        result.site.cross_check_share, drawn[share] = share, 0
        for _ in range(100):
            CrossCheck.objects.all().delete()
            cross_checks.follow_result(result)
            drawn[share] += CrossCheck.objects.count()
    assert drawn == {0: 0, 0.2: pytest.approx(20, abs=8), 1: 100}


def test_a_manual_count_has_no_photos_to_check(site, reviewer):
    reading = readings.open_slide(lab.analysed_slide(site, reviewer), reviewer)
    count = {"red_cells": 2000, "asexual": 0, "gametocytes": 0}
    lab.act(reading, reviewer, "manual_count", count=count)
    assert lab.sign(reading, reviewer).outcome == "none_seen"
    assert not CrossCheck.objects.exists()


def test_nobody_who_read_the_slide_may_check_it(site, reviewer, checker, admin, make_member):
    site.second_reader = True
    site.save()
    helper = make_member("helper", site, Role.REVIEWER)
    slide = lab.analysed_slide(site, reviewer, infected=2)
    reading = readings.open_slide(slide, helper)
    cell = lab.undecided(reading)[0]
    lab.act(reading, helper, "label", cells=[cell], name="unsure")
    leases.release(slide, helper)
    lab.act(reading, reviewer, "label", cells=[cell], name="infected")  # Replaces the helper's.
    lab.read(slide, reviewer, parasites=1)
    lab.read(slide, admin, parasites=2)

    assert [cross_checks.start_next(site, each) for each in (helper, reviewer, admin)] == [None] * 3
    assert cross_checks.start_next(site, checker).slide == slide


def test_only_reviewers_check(site, reviewer, microscopist, microscopist_client):
    signed(site, reviewer, parasites=2)
    with pytest.raises(PermissionDenied):
        cross_checks.start_next(site, microscopist)
    assert microscopist_client.get(reverse("cross-checks", args=[site.code])).status_code == 403


def test_the_checker_sees_nothing_of_the_result(site, reviewer, checker, client_for):
    result = signed(site, reviewer, parasites=2)
    client = client_for(checker)
    assert b"SLIDE-A" not in client.get(reverse("cross-checks", args=[site.code])).content
    assert not any("cross" in entry.action for entry in audit.history(result.slide))
    reading = cross_checks.start_next(site, checker)

    assert len(lab.undecided(reading)) == 2
    assert client.get(reverse("result-pdf", args=[site.code, result.pk])).status_code == 404
    assert client.get(reverse("cross-check-done", args=[site.code, reading.pk])).status_code == 302
    page = client.get(reverse("patient", args=[site.code, result.patient_id]))
    assert (page.context["points"], b"falciparum" in page.content) == ([], False)


@pytest.mark.parametrize("age", [timedelta(hours=25), timedelta(days=-365)])
def test_a_check_is_with_one_person_until_it_is_left_for_a_day(site, reviewer, checker, admin, age):
    signed(site, reviewer, parasites=2)
    first = cross_checks.start_next(site, checker)
    assert cross_checks.start_next(site, checker) == first
    assert cross_checks.start_next(site, admin) is None

    Reading.objects.filter(pk=first.pk).update(created_at=timezone.now() - age)
    assert cross_checks.start_next(site, admin).reader == admin
    with pytest.raises(Conflict):
        lab.decide(first, checker)
    assert Result.objects.visible_to(checker).exists()


def test_a_check_given_back_goes_to_someone_else(site, reviewer, checker, admin):
    signed(site, reviewer, parasites=2)
    cross_checks.start_next(site, checker)
    cross_checks.give_back(site, checker)
    assert cross_checks.start_next(site, checker) is None
    assert check(site, admin, parasites=2).state == "agreed"


def test_agreement_leaves_the_slide_signed_even_if_settings_changed(site, reviewer, checker):
    signed(site, reviewer, parasites=0)
    site.minimum_cells = 1000
    site.save()
    assert check(site, checker, parasites=0).state == "agreed"
    assert Slide.objects.get().state == Slide.State.SIGNED


@pytest.mark.parametrize(("confirmed", "state"), [(False, "upheld"), (True, "corrected")])
def test_a_disagreement_asks_for_an_amendment(
    site, reviewer, checker, admin, client_for, confirmed, state
):
    result = signed(site, reviewer, parasites=0)
    disputed = check(site, checker, parasites=2)
    slide = Slide.objects.get()
    assert (disputed.state, slide.state, slide.amendment_cause) == ("disputed", "open", "check")
    assert slide.result == result

    client = client_for(admin)
    page = client.get(reverse("cross-check-done", args=[site.code, disputed.reading_id]))
    cells = page.context["only_in_reread"]["cells"]
    assert (len(cells), page.context["only_in_result"]["total"]) == (2, 0)
    crop = client.get(reverse("cell-crop", args=[site.code, cells[0].field_id, *cells[0].box]))
    assert crop["Content-Type"] == "image/jpeg"
    outside = reverse("cell-crop", args=[site.code, cells[0].field_id, 0, 0, 10**9, 10**9])
    assert client.get(outside).status_code == 404

    reading = readings.open_slide(slide, admin)
    if confirmed:
        lab.act(reading, admin, "label", cells=[cells[0].ref], name="infected")
        lab.act(reading, admin, "species", species=["vivax"])
    lab.sign(reading, admin, reason="Looked again")
    assert CrossCheck.objects.get().state == state


def test_another_species_is_a_disagreement(site, reviewer, checker):
    signed(site, reviewer, parasites=2)
    assert check(site, checker, 2, ["vivax"]).state == "disputed"
    compared = Comparison.objects.get()
    assert (compared.same_species, compared.close_count, compared.agrees) == (False, True, False)


def test_a_check_is_judged_against_an_amendment_signed_meanwhile(site, reviewer, checker):
    result = signed(site, reviewer, parasites=2)
    cross_checks.start_next(site, checker)
    reading = amendments.reopen(result.slide, reviewer)
    lab.act(reading, reviewer, "species", species=["vivax"])
    amended = lab.sign(reading, reviewer, reason="Wrong species")

    done = check(site, checker, 2, ["vivax"])
    assert (done.state, done.result, CrossCheck.objects.count()) == ("agreed", amended, 1)


def test_moving_a_photo_away_ends_the_readings_that_hold_it(site, reviewer, checker, microscopist):
    result = signed(site, reviewer, parasites=2)
    held = [cross_checks.start_next(site, checker), practice.start_next(site, microscopist)]
    field = result.slide.fields.get()
    refiling.move_field(field, reviewer, patient="P2", slide="S2", reason="Wrong patient")
    assert all(lab.fresh(reading).finished_at for reading in held)
    assert CrossCheck.objects.get().reading is None
