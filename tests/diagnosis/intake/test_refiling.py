from datetime import date, timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.utils import timezone

from diagnosis.exceptions import Conflict, Refused
from diagnosis.intake import details, refiling
from diagnosis.models import Note, Patient, Result, Slide
from diagnosis.patients import erasure, history, reminders
from diagnosis.patients.details import update_patient
from diagnosis.review import queue
from labsite.models import AuditEntry
from tests.diagnosis import lab

TO_P2 = {"patient": "P2", "slide": "S2", "reason": "Mislabelled as Amina"}


def test_a_moved_field_counts_for_its_new_patient_only(site, reviewer):
    slide = lab.analysed_slide(site, reviewer)
    stray = lab.analysed_field(site, reviewer, infected=2)
    target = refiling.move_field(stray, reviewer, **TO_P2)
    assert lab.read(slide, reviewer).finding.films.thin.red_cells == 40
    result = lab.read(target, reviewer, parasites=2)
    assert (result.patient.code, result.finding.films.thin.asexual) == ("P2", 2)


def test_a_move_needs_a_reason_and_leaves_nothing_without(site, reviewer):
    with pytest.raises(Refused, match="required"):
        refiling.move_field(lab.upload(site, reviewer), reviewer, **TO_P2 | {"reason": ""})
    assert (Patient.objects.count(), Slide.objects.count()) == (1, 1)


def test_moving_from_a_signed_slide_asks_for_an_amendment(site, reviewer, microscopist):
    result = lab.signed_result(site, reviewer, infected=2)
    field = result.slide.fields.get()
    with pytest.raises(PermissionDenied):
        refiling.move_field(field, microscopist, **TO_P2)
    refiling.move_field(field, reviewer, **TO_P2)
    assert Slide.objects.get(code="S1").amendment_cause == "field_moved"
    amended = lab.read(result.slide, reviewer, reason="Wrong patient")
    assert (amended.outcome, amended.species) == ("inconclusive", [])
    assert Result.objects.get(pk=result.pk).finding.films.thin.asexual == 2


def test_a_whole_slide_moves_until_a_result_has_gone_out(site, reviewer):
    slide = lab.analysed_slide(site, reviewer)
    refiling.move_slide(slide, reviewer, patient="P2", reason="Typo")
    assert lab.read(slide, reviewer).patient.code == "P2"
    with pytest.raises(Conflict):
        refiling.move_slide(slide, reviewer, patient="P3", reason="Typo")


def test_an_emptied_slide_can_be_withdrawn_and_comes_back(site, reviewer):
    field = lab.upload(site, reviewer)
    slide = field.slide
    with pytest.raises(Conflict):
        refiling.withdraw_slide(slide, reviewer, reason="Typo")
    refiling.move_field(field, reviewer, **TO_P2)
    refiling.withdraw_slide(slide, reviewer, reason="Typo")
    assert slide not in queue.entries(site, reviewer)
    assert lab.read(lab.analysed_slide(site, reviewer), reviewer).slide == slide


def test_changing_a_printed_detail_asks_for_an_amendment(site, reviewer):
    slide = lab.signed_result(site, reviewer).slide
    assert not details.update_slide(slide, reviewer, rapid_test="").awaits_amendment
    assert details.update_slide(slide, reviewer, rapid_test="both").awaits_amendment


@pytest.mark.parametrize(
    "values",
    [
        {"red_cells_per_ul": 4500},
        {"collected_at": timezone.now() + timedelta(days=1)},
    ],
)
def test_impossible_details_are_refused(site, reviewer, values):
    with pytest.raises(Refused):
        details.update_slide(lab.upload(site, reviewer).slide, reviewer, **values)


def test_only_the_identity_table_names_a_patient(site, reviewer):
    field = lab.analysed_field(site, reviewer, patient="Amina-77")
    update_patient(field.slide.patient, reviewer, name="Amina", born_on=date(1990, 4, 5))
    lab.read(field.slide, reviewer)
    refiling.move_field(field, reviewer, **TO_P2)
    permanent = str([*AuditEntry.objects.values(), *Result.objects.values()])
    assert "Amina" not in permanent
    assert "1990-04-05" not in permanent
    Result.objects.get().patient.identity.delete()
    assert Result.objects.get().patient.code == "(erased)"


def test_nothing_goes_into_or_out_of_an_imported_slide(site, reviewer):
    imported = lab.upload(site, reviewer, "S2", "P2")
    Slide.objects.update(state=Slide.State.IMPORTED)
    own = lab.upload(site, reviewer)
    for attempt in (
        lambda: lab.upload(site, reviewer, "S2", "P2"),
        lambda: refiling.move_field(own, reviewer, **TO_P2),
        lambda: refiling.move_field(imported, reviewer, patient="P1", slide="S1", reason="Typo"),
        lambda: refiling.move_slide(imported.slide, reviewer, patient="P1", reason="Typo"),
    ):
        with pytest.raises(Conflict, match="imported set"):
            attempt()


def test_voiding_gives_the_right_patient_the_code_and_the_photos(site, reviewer, reviewer_client):
    wrong = lab.signed_result(site, reviewer)
    assert len(reminders.pending(site, reviewer)) == 1
    url = f"/sites/kisumu/slides/{wrong.slide_id}/void/"
    assert (
        "already this patient" in reviewer_client.post(url, {"reason": "x", "patient": "p1"}).text
    )
    assert Result.objects.count() == 1

    page = reviewer_client.post(url, {"reason": "Swapped", "patient": "P2"}, follow=True)
    right = page.context["slide"]
    assert (right.code, right.patient.code, right.fields_total) == ("S1", "P2", 1)
    assert history.entries(wrong.patient, reviewer) == reminders.pending(site, reviewer) == []
    assert list(queue.entries(site, reviewer)) == [right]
    assert lab.read(right, reviewer).finding.films.thin.red_cells == 40
    assert "Void" in reviewer_client.get(f"/sites/kisumu/slides/{wrong.slide_id}/").text


def test_a_void_slide_stays_out_of_the_queue_whatever_is_done_to_it(
    site, admin, settings, tmp_path
):
    settings.SMEARLAB_HOME = tmp_path
    slide = lab.signed_result(site, admin).slide
    refiling.void_slide(slide, admin, reason="It is Amina's")
    with pytest.raises(Conflict, match="void"):
        details.update_slide(slide, admin, requester="Dr Sow")
    right = refiling.move_field(slide.fields.get(), admin, patient="Amina", slide="S1", reason="x")
    assert list(queue.entries(site, admin)) == [right]
    erasure.erase(right.patient, admin)
    assert not Note.objects.filter(text__contains="Amina").exists()
