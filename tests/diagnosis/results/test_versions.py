"""What was signed is what stands: frozen details, versions, reversals and void results."""

from datetime import date, timedelta

import pytest
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from diagnosis import notes
from diagnosis.exceptions import Conflict
from diagnosis.models import Note, Reading, Result, Slide
from diagnosis.models.results import Delivery, ResultSubject
from diagnosis.patients.anonymising import anonymise
from diagnosis.patients.details import update_patient
from diagnosis.results import amendments, report, signing, versions, voiding
from diagnosis.review import leases
from tests.diagnosis import lab
from tests.diagnosis.results import eyepiece
from tests.diagnosis.results.eyepiece import CLEAR, HEAVY, LIGHT


@pytest.fixture
def slide(site, reviewer):
    return eyepiece.request(site, reviewer)


def said(result):
    return report.describe(Result.objects.get(pk=result.pk))


def notices(result):
    return " ".join(text for _tone, text in said(result)["notices"])


def standing(slide):
    (found,) = Result.objects.standing().filter(slide=slide)
    assert versions.standing(Slide.objects.get(pk=slide.pk)) == found
    return found


def preliminary(slide, user):
    reading = eyepiece.count(slide, user, LIGHT)
    return signing.send_preliminary(reading, user, told="Ward 3", **lab.as_seen(reading))


def test_nothing_printed_changes_after_signing(site, slide, reviewer):
    update_patient(slide.patient, reviewer, name="Amina", sex="female", born_on=date(2001, 2, 3))
    result = eyepiece.read(slide, reviewer, CLEAR)
    before = said(result)
    assert ("Name", "Amina") in before["patient"]
    update_patient(slide.patient, reviewer, name="Omar", sex="male", born_on=date(2020, 1, 1))
    reviewer.full_name = "Someone Else"
    reviewer.save()
    site.name, site.telephone, site.time_zone, site.repeat_smear_hours = "New", "1", "Asia/Tokyo", 6
    site.save()
    assert said(result) == before
    amended = lab.sign(amendments.reopen(slide, reviewer), reviewer, reason="Wrong name")
    assert ("Name", "Omar") in said(amended)["patient"]


def test_erasure_removes_the_printed_patient_and_the_call(slide, reviewer):
    update_patient(slide.patient, reviewer, name="Amina")
    result = eyepiece.read(slide, reviewer, HEAVY)
    with transaction.atomic():
        anonymise(slide.patient, reviewer)
    assert not ResultSubject.objects.exists()
    assert said(result)["patient"] == [("Patient", "(erased)")]
    assert not Delivery.objects.to_call()


def test_a_signer_with_a_blank_name_signs_with_their_username(slide, reviewer):
    reviewer.full_name = "\u200b "
    assert eyepiece.read(slide, reviewer, CLEAR).printed["signer"] == reviewer.username


def test_a_wrong_clock_signs_nothing(slide, reviewer, monkeypatch):
    reading = eyepiece.count(slide, reviewer, LIGHT)
    past = timezone.now() - timedelta(days=6000)
    monkeypatch.setattr(timezone, "now", lambda: past)
    for attempt in (
        lambda: lab.sign(reading, reviewer),
        lambda: signing.send_preliminary(reading, reviewer, told="Ward", **lab.as_seen(reading)),
    ):
        with pytest.raises(Conflict) as refusal:
            attempt()
        assert refusal.value.code == "wrong_clock"
    assert (Result.objects.count(), Reading.objects.get().finished_at) == (0, None)


def test_a_final_that_reverses_a_preliminary_says_so_until_someone_calls(slide, reviewer):
    early = preliminary(slide, reviewer)
    assert (standing(slide), list(Delivery.objects.to_call())) == (early, [])
    final = eyepiece.read(slide, reviewer, CLEAR)
    assert "reverses the preliminary positive result" in notices(final)
    assert Delivery.objects.to_call().get().result == standing(slide) == final
    amended = lab.sign(amendments.reopen(slide, reviewer), reviewer, reason="Ward added")
    assert Delivery.objects.to_call().get().result == amended


def test_an_amendment_cannot_be_called_off_after_a_preliminary_result(slide, reviewer):
    final = eyepiece.read(slide, reviewer, CLEAR)
    amendments.reopen(slide, reviewer)
    early = preliminary(slide, reviewer)
    with pytest.raises(Conflict, match="preliminary result has gone out"):
        amendments.call_off(slide, reviewer, discard_parasites=True)
    assert standing(slide) == early
    assert "REPLACED by version 2" in notices(final)
    assert "did not report these parasites" in notices(early)


@pytest.mark.parametrize("where", ["photo", "tally"])
def test_keeping_the_result_asks_before_it_drops_parasites(
    site, reviewer, admin, admin_client, where
):
    slide = lab.analysed_slide(site, reviewer, false_alarms=1)
    result = lab.read(slide, reviewer)
    reading = amendments.reopen(slide, reviewer)
    if where == "photo":
        cell = next(cell for cell in lab.state(reading).cells if cell.is_confirmed)
        lab.act(reading, reviewer, "label", cells=[cell.ref], name="infected")
    else:
        eyepiece.count(slide, reviewer, {"asexual": 1})
    leases.release(slide, reviewer)
    url = reverse("slide-call-off", args=[site.code, slide.pk])
    assert "1 parasite was found after signing" in admin_client.post(url).text
    assert Slide.objects.get().state == "open"
    admin_client.post(url, {"discard_parasites": "1"})
    assert (Slide.objects.get().state, standing(slide)) == ("signed", result)


def test_a_void_version_takes_back_every_other(site, slide, reviewer, reviewer_client):
    final = eyepiece.read(slide, reviewer, HEAVY)
    with transaction.atomic():
        locked = Slide.objects.locked(slide.pk)
        note = notes.write(locked, Note.Kind.VOIDED, "Wrong patient", reviewer)
        void = voiding.void_result(locked, reviewer, note)
    assert (standing(slide), list(Result.objects.current())) == (void, [])
    assert "VOID" in notices(final)
    assert (said(void)["headline"], void.urgent, void.species) == ("Void", False, [])
    assert Delivery.objects.to_call().get().result == void
    for name in ("result", "result-pdf"):
        assert reviewer_client.get(reverse(name, args=[site.code, void.pk])).status_code == 200
