"""Withdrawing, moving, voiding and calling off lose nobody's work."""

import pytest

from diagnosis.analysis import jobs
from diagnosis.exceptions import Conflict
from diagnosis.intake import refiling
from diagnosis.models import Note, Slide
from diagnosis.patients import erasure
from diagnosis.patients.details import update_patient
from diagnosis.referrals import operations as referrals
from diagnosis.results import amendments
from diagnosis.review import leases, queue, readings
from labsite.accounts import people
from labsite.models import Role
from tests.diagnosis import lab
from tests.diagnosis.results import eyepiece
from tests.diagnosis.results.eyepiece import CLEAR, HEAVY, LIGHT, NOTHING

MISSED = {"box": [0, 100, 12, 112], "name": "infected"}


@pytest.fixture
def slide(site, reviewer):
    return eyepiece.request(site, reviewer)


def test_a_slide_that_is_open_or_tallied_cannot_be_withdrawn(slide, reviewer, microscopist):
    readings.open_slide(slide, reviewer)
    with pytest.raises(Conflict, match="reviewer is working"):
        refiling.withdraw_slide(slide, microscopist, reason="Empty")
    eyepiece.count(slide, reviewer, HEAVY)
    leases.release(slide, reviewer)
    with pytest.raises(Conflict, match="no photo, count"):
        refiling.withdraw_slide(slide, microscopist, reason="Empty")


def test_a_withdrawn_slide_is_brought_back_from_its_page(slide, reviewer, microscopist_client):
    page = f"/sites/kisumu/slides/{slide.pk}/"
    withdrawn = microscopist_client.post(f"{page}withdraw/", {"reason": "Empty"}, follow=True)
    assert "Bring the slide back" in withdrawn.text
    microscopist_client.post(f"{page}restore/")
    assert eyepiece.read(slide, reviewer, HEAVY).urgent


@pytest.mark.usefixtures("two_readers_needed")
def test_moving_a_slide_takes_back_the_signature_but_keeps_the_count(slide, readers, microscopist):
    amina, baraka, chege = readers
    eyepiece.read(slide, amina, HEAVY)
    refiling.move_slide(slide, microscopist, patient="P2", reason="Mislabelled")
    again = readings.open_slide(slide, baraka)
    assert (again.kind, again.thick_count) == ("first", NOTHING | HEAVY)
    assert lab.sign(again, baraka) is None
    result = eyepiece.read(slide, chege, HEAVY)
    assert (result.patient.code, result.signer, result.cosigner) == ("P2", baraka, chege)


def test_a_voided_slides_reading_goes_to_the_right_patient(site, slide, reviewer):
    field = lab.thick_field(site, reviewer)
    reading = eyepiece.count(slide, reviewer, HEAVY, ["vivax"])
    lab.act(reading, reviewer, "add", cell=f"{field.pk}:a1", **MISSED)
    lab.act(reading, reviewer, "comment", text="Schizonts")
    lab.sign(reading, reviewer, count="thick-eyepiece")

    right = refiling.void_slide(slide, reviewer, reason="Swapped", patient="P2")
    assert ("danger", "Urgent count, to sign") in queue.reasons(right, site)
    reading = readings.open_slide(right, reviewer)
    assert lab.undecided(reading) == [f"{field.pk}:a1"]
    lab.decide(reading, reviewer)
    result = lab.sign(reading, reviewer)
    assert (result.patient.code, result.per_ul, result.urgent) == ("P2", 320_000, True)
    assert (result.species, result.comments) == (["vivax"], "Schizonts")


def test_a_parasite_that_the_model_missed_follows_its_photo(site, slide, reviewer, microscopist):
    field = lab.thick_field(site, reviewer)
    lab.act(readings.open_slide(slide, reviewer), reviewer, "add", cell=f"{field.pk}:a1", **MISSED)
    right = refiling.move_field(field, microscopist, patient="P2", slide="S2", reason="Mixed up")
    with pytest.raises(Conflict, match="1 cell is undecided"):
        eyepiece.read(right, reviewer, CLEAR)


def test_a_change_of_film_drops_no_colleagues_mark(site, slide, reviewer, microscopist):
    field = lab.thick_field(site, reviewer)
    reading = readings.open_slide(slide, microscopist)
    lab.act(reading, microscopist, "add", cell=f"{field.pk}:a1", **MISSED)
    with pytest.raises(Conflict, match="colleague marked"):
        jobs.change_film(field, reviewer, "thin")
    jobs.change_film(field, microscopist, "thin")


@pytest.mark.parametrize(
    "action",
    [
        {"type": "thick_count", "count": NOTHING | LIGHT | {"white_cells": 1}},
        {"type": "thick_count", "count": NOTHING | LIGHT | {"stated": "seen"}},
        {"type": "species", "species": ["knowlesi"]},
        {"type": "comment", "text": "Pigment in the white cells"},
        {"type": "label", "cells": ["1:0"], "name": "unsure"},
    ],
    ids=lambda action: action["type"],
)
def test_keeping_the_result_asks_before_it_drops_any_work(site, slide, reviewer, admin, action):
    field = lab.thick_field(site, reviewer)
    eyepiece.read(slide, reviewer, LIGHT)
    cells = {"cells": [f"{field.pk}:0"]} if "cells" in action else {}
    lab.act(amendments.reopen(slide, reviewer), reviewer, **action | cells)
    leases.release(slide, reviewer)
    with pytest.raises(Conflict, match="added after signing"):
        amendments.call_off(slide, admin)
    amendments.call_off(slide, admin, discard_parasites=True)
    assert Slide.objects.get().state == "signed"


def test_an_erased_name_leaves_a_comment_that_was_moved_and_then_copied(slide, reviewer, admin):
    wrong = slide.patient
    update_patient(wrong, reviewer, name="Zawadi Achieng")
    reading = eyepiece.count(slide, reviewer, LIGHT)
    lab.act(reading, reviewer, "comment", text="Zawadi has schizonts")
    refiling.move_slide(slide, reviewer, patient="P2", reason="Mislabelled")
    lab.sign(reading, reviewer)
    refiling.void_slide(slide, reviewer, reason="Wrong again", patient="P3")
    erasure.erase(wrong, admin)
    comments = Note.objects.filter(kind="comment").values_list("text", flat=True)
    assert list(comments) == ["[…] has schizonts"] * 2


@pytest.mark.parametrize("change", ["removed", "demoted"])
def test_a_referral_ends_when_its_recipient_cannot_answer(
    change, slide, reviewer, reviewer_client, expert
):
    membership = expert.memberships.get()
    referral = referrals.refer(slide, reviewer, recipient=membership.pk, question="Ovale?")
    if change == "removed":
        people.remove(membership, actor=None)
    else:
        people.change_role(membership, Role.MICROSCOPIST, actor=None)
    referral.refresh_from_db()
    assert referral.state == "lapsed"
    assert "news of 1 referred slide" in reviewer_client.get("/sites/kisumu/today/").text
    page = reviewer_client.get(f"/sites/kisumu/slides/{slide.pk}/").text
    assert "no longer reviews there" in page
    assert f"/slides/{slide.pk}/refer/" in page
