"""The short form of the fault run, and that each of its checks can fail."""

import subprocess
import sys
from pathlib import Path

import pytest
from django.core.files.storage import default_storage

from benchmarks.faults import disks, invariants
from benchmarks.faults.invariants import AfterKill
from benchmarks.faults.reviewer import SavedReview
from benchmarks.harness import servers
from benchmarks.harness.clients import Upload
from diagnosis import storage
from diagnosis.intake.register import register_patient, register_slide
from diagnosis.models import Analysis, Field, Label, Slide, Verdict
from diagnosis.review import readings
from tests.diagnosis import lab


@pytest.mark.usefixtures("installation")  # So that it runs on both set-ups.
def test_a_short_fault_run_keeps_every_promise():
    set_up = "servers" if servers.ON_SERVERS else "embedded"
    command = f"-m benchmarks.faults {set_up} --fields 24 --hurry".split()
    if not disks.can_unshare():
        command.append("--no-full-disk")
    done = subprocess.run(
        [sys.executable, *command], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.count("\nkept: ")) == (0, 6), done.stdout + done.stderr


def test_only_a_disk_of_the_runs_own_is_filled(tmp_path):
    with pytest.raises(RuntimeError):
        disks.Disk(tmp_path / "absent", is_small=True).fill()


@pytest.fixture
def breaches(site, reviewer, tmp_path):
    """What the checks find, given a lab in which all is well to begin with."""
    field = lab.analysed_field(site, reviewer, infected=1)
    data = storage.read(field.image.name)
    Field.objects.update(fingerprint=invariants.decode(data).fingerprint())
    uploads = [
        Upload(site.code, "P1", "S1", data, field_id=field.pk),
        Upload(site.code, "P2", "S2", b"", refused=True),
    ]
    reading = readings.open_slide(field.slide, reviewer)
    lab.act(reading, reviewer, "verdict", field=field.pk, name="accepted")
    lab.decide(reading, reviewer, parasites=1)
    review = SavedReview(reading.pk, [field.pk], {f"{field.pk}:0": "infected"})

    def find(signed=False):
        review.signed = signed
        return [
            *invariants.one_analysis_each(uploads),
            *invariants.no_review_lost([review]),
            *invariants.nothing_left_behind(uploads, tmp_path),
        ]

    assert find() == []
    return find


HARMS = {
    "is gone": lambda field: Field.objects.all().delete(),
    "another photo": lambda field: Field.objects.update(fingerprint=""),
    "0 analyses": lambda field: Analysis.objects.all().delete(),
    "is failed": lambda field: Field.objects.update(status="failed"),
    "is damaged": lambda field: storage.put(field.image.name, b""),
    "is missing": lambda field: default_storage.delete(field.analysis.preview.name),
    "miscounted": lambda field: Slide.objects.update(red_cells=80),
    "lost a label": lambda field: Label.objects.update(name="uninfected"),
    "lost a verdict": lambda field: Verdict.objects.all().delete(),
    "refused upload": lambda field: register_patient(field.site, "P2"),
    "has no slide": lambda field: register_patient(field.site, "P3"),
    "has no field": lambda field: register_slide(field.site, "P1", "S3", None),
    "no row names": lambda field: storage.put("sites/1/fields/00/orphan.jpg", b""),
}


@pytest.mark.parametrize("complaint", HARMS)
def test_each_harm_is_found(breaches, complaint):
    HARMS[complaint](Field.objects.get())
    assert complaint in " ".join(breaches())


def test_a_lost_result_and_a_temporary_file_are_found(breaches, tmp_path):
    (tmp_path / "photo.upload.jpg").touch()
    lost, left = breaches(signed=True)
    assert ("0 results" in lost, "temporary file" in left) == (True, True)


def test_a_poison_that_goes_on_is_found(site, microscopist):
    field = lab.upload(site, microscopist)
    assert len(list(invariants.poison_fails(field.pk, kills=50))) == 2


@pytest.mark.parametrize(
    "state",
    [("active", "candidate", True), ("promoted", "parent", True), ("promoted", "candidate", False)],
)
def test_half_a_promotion_is_found(state):
    whole = AfterKill("promoted", "candidate", True)
    assert len(list(invariants.one_whole_bundle([AfterKill(*state), whole]))) == 1
