from continual import field_checks, labels
from continual.models import FieldCheck
from diagnosis.models import Slide
from diagnosis.review import readings
from tests.continual import sites
from tests.diagnosis import lab, stage

CORNERS = ((0, 0), (60, 20))


def signed_pair(site, reviewer, *, rejecting_first=False):
    patient = sites.patient_in("train", site)
    fields = [stage.photograph(site, reviewer, *corner, patient=patient) for corner in CORNERS]
    reading = readings.open_slide(fields[0].slide, reviewer)
    lab.decide(reading, reviewer, parasites=len(lab.undecided(reading)))
    if rejecting_first:
        sites.mark(reading, reviewer, fields[0], "rejected", "focus")
    lab.sign(reading, reviewer)
    return fields


def test_a_shared_cell_is_learnt_from_once_and_never_as_healthy(site, reviewer):
    fields = labels.load([field.pk for field in signed_pair(site, reviewer)])
    assert sum(len(field.parasites) for field in fields) == stage.truth(*CORNERS)[1]
    for field, corner in zip(fields, CORNERS, strict=True):
        assert "infected" not in [row[4] for row in field.other_cells]
        drawn = {cell.box for cell in stage.view(*corner)[1] if cell.label == "infected"}
        taught = labels.labelled(field, trust_models=True).cells
        assert {cell.label for cell in taught if cell.box in drawn} <= {"infected", "unsure"}


def test_the_parasites_of_a_rejected_photo_are_learnt_from_the_other(site, reviewer):
    fields = signed_pair(site, reviewer, rejecting_first=True)
    (kept,) = labels.load([field.pk for field in fields])
    assert (len(kept.parasites), kept.shared_cells) == (stage.truth(CORNERS[1])[1], [])


def test_checking_an_overlapping_field_whole_does_not_reopen_its_slide(site, reviewer):
    _first, second = signed_pair(site, reviewer)
    FieldCheck.objects.all().delete()
    FieldCheck.objects.create(site=site, field=second, weight=1)
    reading = field_checks.open_next(site, reviewer)
    for ref in lab.undecided(reading):
        lab.act(reading, reviewer, "label", cells=[ref], name="infected")
    sites.mark(reading, reviewer, second)
    lab.sign(reading, reviewer)
    assert Slide.objects.get().state == "signed"
