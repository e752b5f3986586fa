import os
import subprocess
from datetime import date, timedelta
from io import StringIO
from pathlib import Path

import pytest
from django.apps import apps
from django.core.exceptions import PermissionDenied
from django.core.files.storage import FileSystemStorage
from django.core.management import CommandError, call_command
from django.db import IntegrityError, connection, models, transaction
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from continual import buffer, runs
from continual.models import Run
from diagnosis import storage
from diagnosis.exceptions import Conflict
from diagnosis.intake import details, refiling
from diagnosis.models import Field, Patient, PatientIdentity, Reading, Result, Slide
from diagnosis.patients import erasure, erasure_register
from diagnosis.patients.details import update_patient
from diagnosis.patients.models import Erasure
from diagnosis.quality import cross_checks, practice
from diagnosis.quality.models import CrossCheck
from diagnosis.results import amendments
from diagnosis.review import readings
from labsite.db import secure_delete, snapshots
from labsite.models import AuditEntry
from tests import erasure_expectations as expectations
from tests.continual import sites
from tests.diagnosis import lab

TEXT = (models.CharField, models.TextField, models.JSONField, models.FileField, models.BinaryField)


def leads_to(target, model, seen=()):
    related = {f.related_model for f in model._meta.concrete_fields if f.is_relation} - set(seen)
    return model is target or any(leads_to(target, each, (*seen, model)) for each in related)


def test_every_model_of_a_patient_has_an_expectation():
    """If this fails, teach `anonymising` about the new model or column, and then list it."""
    found = {m._meta.label for m in apps.get_models(True) if leads_to(Patient, m)}
    deleted, kept = expectations.labels("DELETED"), expectations.kept_text_columns()
    assert found == {*deleted, *kept, *expectations.labels("DELETED_BY_RECEIVER")}
    for label, expected in kept.items():
        columns = apps.get_model(label)._meta.concrete_fields
        assert {c.name for c in columns if isinstance(c, TEXT) and not c.choices} == expected, label
    for label in deleted - {"diagnosis.PatientIdentity", "diagnosis.Edit"}:
        assert goes_with_its_field(apps.get_model(label)), label


def goes_with_its_field(model):
    return model is Field or any(
        column.remote_field.on_delete is models.CASCADE
        and not column.null
        and goes_with_its_field(column.related_model)
        for column in model._meta.concrete_fields
        if column.is_relation
    )


@pytest.fixture(autouse=True)
def _own_home(settings, tmp_path):
    settings.SMEARLAB_HOME = tmp_path


@pytest.fixture
def settled(monkeypatch):
    monkeypatch.setattr(erasure, "SETTLES_AFTER", timedelta(0))


@pytest.fixture
def zawadi(site, reviewer, sent_tasks):
    """A patient who is named wherever people can type, with a signed and an open slide."""
    slide = lab.analysed_slide(site, reviewer, "zawadi-1", "zawadi", infected=2)
    update_patient(slide.patient, reviewer, name="zawadi O.", born_on=date(2001, 2, 3))
    details.update_slide(
        slide, reviewer, requester="Mother of zawadi", ward="zawadi", order_number="zawadi"
    )
    lab.read(slide, reviewer, parasites=2)
    lab.sign(amendments.reopen(slide, reviewer), reviewer, reason="zawadi asked")
    stray = lab.analysed_field(site, reviewer, "S-OTHER", "other", false_alarms=1)
    opened = refiling.move_field(
        stray, reviewer, patient="zawadi", slide="zawadi-2", reason="zawadi"
    )
    lab.decide(readings.open_slide(opened, reviewer), reviewer)
    given_away = lab.upload(site, reviewer, "S-GIVEN", "zawadi").slide
    refiling.move_slide(given_away, reviewer, patient="other", reason="Not zawadi after all")
    return Patient.objects.get(identity__code="zawadi")


def stored():
    return set(storage.names("sites"))


def others_files():
    return {Field.objects.get(slide__code="S-GIVEN").image.name}


def test_only_figures_and_an_anonymous_audit_entry_remain(zawadi, admin):
    findings = [result.finding for result in Result.objects.order_by("pk")]
    erasure.erase(zawadi, admin)

    assert "zawadi" not in repr([[*model._base_manager.values()] for model in apps.get_models()])
    assert stored() == others_files()
    assert [result.finding for result in Result.objects.order_by("pk")] == findings
    assert [s.state for s in zawadi.slides.order_by("pk")] == ["signed", "withdrawn"]
    assert not Reading.objects.filter(slide__patient=zawadi, finished_at=None).exists()
    assert [*PatientIdentity.objects.values_list("code", flat=True)] == ["other"]
    entry = AuditEntry.objects.get(action="patient.erased")
    assert (entry.actor, entry.target_id) == (admin, str(zawadi.pk))
    assert (entry.before, entry.after) == ({}, {"slides": 2, "fields": 2})
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        Result.objects.update(per_ul=0)


@pytest.mark.parametrize("direction", ["to the erased", "from the erased"])
def test_another_patients_notes_lose_the_name_and_codes_and_nothing_else(site, admin, direction):
    lab.analysed_field(site, admin, "S-KEPT", "kept")
    kept = lab.analysed_slide(site, admin, "S-KEPT", "kept")
    update_patient(kept.patient, admin, name="Grace Otieno")
    reading = readings.open_slide(kept, admin)
    lab.act(reading, admin, "comment", text="Grace Otieno, sister of ZAWADÍ. Pigment seen.")
    lab.sign(reading, admin)
    own = lab.analysed_field(site, admin, "S-OWN", "zawadi")
    update_patient(own.slide.patient, admin, name="Zawadi Otieno")
    if direction == "to the erased":
        refiling.move_field(kept.fields.first(), admin, patient="zawadi", slide="S-OWN", reason="Z")
    else:
        refiling.move_field(own, admin, patient="kept", slide="S-KEPT", reason="Z")
    lab.read(kept, admin, reason="Mixed up with the girl in bed 4")
    for reason in ("Looked again", "It was Otieno, Zawadi: see s-own"):
        lab.sign(amendments.reopen(kept, admin), admin, reason=reason)
    erasure.erase(Patient.objects.get(identity__code="zawadi"), admin)
    assert [note.text for note in kept.notes.exclude(kind="moved").order_by("pk")] == [
        "Grace Otieno, sister of […]. Pigment seen.",
        "Mixed up with the girl in bed 4",
        "Looked again",
        "It was […]: see […]",
    ]


@pytest.mark.embedded
def test_other_patients_keep_their_text(zawadi, site, admin):
    slide = lab.analysed_slide(site, admin, "S-KEPT", "kept", infected=1)
    details.update_slide(slide, admin, requester="Ward 3")
    lab.read(slide, admin, parasites=1)
    lab.sign(amendments.reopen(slide, admin), admin, reason="Looked again")
    erasure.erase(zawadi, admin)
    assert {result.snapshot["requester"] for result in slide.results.all()} == {"Ward 3"}
    assert [note.text for note in slide.notes.all()] == ["Looked again"]


@pytest.mark.embedded
@pytest.mark.django_db(transaction=True)
def test_no_byte_of_them_is_left_in_sqlites_files_or_its_copies(zawadi, admin, settings):
    def files_naming_them():
        database = Path(connection.settings_dict["NAME"])
        paths = [*database.parent.glob(f"{database.name}*"), *settings.SMEARLAB_HOME.rglob("*.*")]
        # In another process: closing the database file in this one would drop SQLite's locks.
        found = subprocess.run(["grep", "-l", "zawadi", *paths], capture_output=True, text=True)
        return found.stdout.split()

    copy = snapshots.make("0.0.1")
    earlier = copy.with_name("before-they-came.sqlite3")
    earlier.touch()
    os.utime(earlier, (0, 0))
    assert len(files_naming_them()) >= 2
    assert erasure.erase(zawadi, admin)
    assert files_naming_them() == []
    assert [*copy.parent.iterdir()] == [earlier]


@pytest.mark.django_db(transaction=True)
@pytest.mark.embedded
def test_a_large_database_is_rewritten_once_the_lab_is_quiet(zawadi, admin, monkeypatch, settled):
    monkeypatch.setattr(secure_delete, "LARGEST_REWRITTEN", 0)
    with CaptureQueriesContext(connection) as queries:
        assert not erasure.erase(zawadi, admin)
        erasure.finish()
        assert Erasure.objects.exists()
        assert "VACUUM" not in [query["sql"] for query in queries]
        monkeypatch.setattr(erasure, "QUIET_AFTER", timedelta(0))
        erasure.finish()
    assert [query["sql"] for query in queries].count("VACUUM") == 1
    assert not Erasure.objects.exists()


@pytest.mark.django_db(transaction=True)
@pytest.mark.embedded
def test_files_that_could_not_be_deleted_go_later(zawadi, admin, monkeypatch, settled):
    def refuse_images(self, name, delete=FileSystemStorage.delete):
        if name.startswith("sites/"):
            raise OSError("The disk is away")
        delete(self, name)

    with monkeypatch.context() as patch:
        patch.setattr(FileSystemStorage, "delete", refuse_images)
        assert not erasure.erase(zawadi, admin)
        erasure.finish()
    assert stored() > others_files()
    erasure.finish()
    assert stored() == others_files()
    assert not Erasure.objects.exists()


def test_a_crash_before_the_commit_is_made_up_for(zawadi, admin, monkeypatch, settled):
    with monkeypatch.context() as patch:
        patch.setattr(Erasure, "save", lambda *args, **kwargs: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            erasure.erase(zawadi, admin)
    assert zawadi.slides.filter(code="zawadi-1").exists()
    erasure.finish()
    assert Patient.objects.get(pk=zawadi.pk).is_erased
    assert stored() == others_files()


@pytest.mark.embedded
def test_a_slide_that_was_on_its_way_in_goes_too(zawadi, site, admin, settled):
    late = lab.upload(site, admin, "zawadi-3", "someone").slide
    erasure.erase(zawadi, admin)
    Slide.objects.filter(pk=late.pk).update(patient=zawadi)
    erasure.finish()
    assert not Slide.objects.filter(code__contains="zawadi").exists()
    assert stored() == others_files()


@pytest.mark.embedded
def test_a_patient_who_gets_the_number_of_an_erased_one_is_not_taken_for_them(site, admin):
    patient = lab.upload(site, admin).slide.patient
    erasure_register.add(Patient(pk=patient.pk, created_at=patient.created_at + timedelta(1)), [])
    erasure.finish()
    assert Field.objects.get().slide.patient.code == "P1"


def test_they_leave_learning_and_quality_checks(site, admin, reviewer, monkeypatch):
    monkeypatch.setattr(runs, "LEAST_FIELDS", 1)
    monkeypatch.setattr(runs, "LEAST_PARASITES", 1)
    site.cross_check_share = 1
    site.save()
    field = sites.checked(site, reviewer, infected=2)
    runs.start(site, admin)
    practice.start_next(site, reviewer)
    cross_checks.start_next(site, admin)
    assert [example.key for example in buffer.examples(site, "thin")] == [field.pk]

    erasure.erase(field.slide.patient, admin)
    assert buffer.examples(site, "thin") == []
    assert Run.objects.get().state == "cancelled"
    assert not CrossCheck.objects.exists()
    assert practice.start_next(site, reviewer) is None


@pytest.mark.embedded
def test_their_slides_cannot_be_worked_on_and_their_code_is_free(zawadi, site, admin):
    erasure.erase(zawadi, admin)
    signed, withdrawn = zawadi.slides.order_by("pk")
    other = Field.objects.get()
    for attempt in (
        lambda: amendments.reopen(signed, admin),
        lambda: details.update_slide(withdrawn, admin, requester="zawadi"),
        lambda: refiling.move_slide(withdrawn, admin, patient="other", reason="zawadi"),
        lambda: refiling.move_field(other, admin, patient="new", slide=signed.code, reason="x"),
    ):
        with pytest.raises(Conflict):
            attempt()
    assert lab.upload(site, admin, "zawadi-1", "zawadi").slide.patient != zawadi


@pytest.mark.embedded
def test_the_page_asks_for_the_code_and_every_page_still_opens(zawadi, site, admin_client):
    field, result = Field.objects.filter(slide__patient=zawadi).first(), zawadi.results.last()
    url = reverse("patient-erase", args=[site.code, zawadi.pk])
    assert url in admin_client.get(reverse("patient", args=[site.code, zawadi.pk])).text
    assert "1 slide is still in the queue" in admin_client.get(url).text
    assert "Nothing was erased" in admin_client.post(url, {"code": "other"}).text
    assert PatientIdentity.objects.count() == 2
    assert "is erased" in admin_client.post(url, {"code": " ZAWADI "}, follow=True).text
    assert admin_client.post(url, {"code": "zawadi"}).status_code == 302

    def get(name, *ids):
        return admin_client.get(reverse(name, args=[site.code, *ids]))

    lists = ["queue", "slides", "patients", "report", "site-audit", "learning", "practice"]
    pages = [get(name) for name in lists]
    pages += [get(name, result.pk) for name in ("result", "result-fhir")]
    pages += [get(name, s.pk) for s in zawadi.slides.all() for name in ("slide", "slide-move")]
    pages += [admin_client.get(f"/api/v1/{kind}/") for kind in ("results", "slides", "patients")]
    assert [page.status_code for page in pages] == [200] * len(pages)
    assert not any("zawadi" in page.text for page in pages)
    assert get("result-pdf", result.pk).status_code == 200
    gone = [get("field-photo", field.pk), get("result-example", result.pk, 0)]
    assert [page.status_code for page in [*gone, get("bench", result.reading_id)]] == [404] * 3


@pytest.mark.embedded
def test_only_an_admin_of_the_site_erases(site, reviewer, reviewer_client, outsider_client):
    patient = lab.upload(site, reviewer).slide.patient
    with pytest.raises(PermissionDenied):
        erasure.erase(patient, reviewer)
    for client, code, status in [(reviewer_client, "kisumu", 403), (outsider_client, "thies", 404)]:
        reply = client.post(reverse("patient-erase", args=[code, patient.pk]), {"code": "P1"})
        assert reply.status_code == status
    assert PatientIdentity.objects.exists()


@pytest.mark.django_db(transaction=True)
@pytest.mark.embedded
def test_the_command_erases_only_when_told_yes(site, admin, sent_tasks):
    lab.upload(site, admin)
    with pytest.raises(CommandError, match="no patient with that code"):
        call_command("erase_patient", "P2", "--site", "kisumu", "--yes")
    with pytest.raises(CommandError, match=r"Photos: 1\. Nothing was erased"):
        call_command("erase_patient", "p1", "--site", "kisumu")
    assert stored()
    call_command("erase_patient", "p1", "--site", "kisumu", "--yes", stdout=StringIO())
    assert not stored()
