import shutil
from pathlib import Path
from statistics import median

import pytest

from diagnosis.analysis import claims, crops, jobs
from diagnosis.datasets import label_import
from diagnosis.intake import photos
from diagnosis.models import Field, Label, Patient, Result, Slide
from diagnosis.review import queue
from diagnosis.review.state import checked_cells
from diagnosis.vision import thick_synthetic
from diagnosis.vision.analysis import Analysis, Cell
from diagnosis.vision.synthetic import draw_field
from labsite.models import AuditEntry
from tests.diagnosis import lab
from tests.diagnosis import label_files as files
from tests.diagnosis.label_files import READ, photo, write

TEN = [f"{number}.jpg" for number in range(10)]


def truth(field):
    return [(tuple(cell.box), cell.name, cell.stage) for cell in checked_cells(field)]


@pytest.fixture
def everything(settings):
    """What an import could leave behind."""
    models = (Patient, Slide, Field, Label, AuditEntry)
    return lambda: (
        [model.objects.count() for model in models],
        sorted(Path(settings.MEDIA_ROOT).rglob("*.jpg")),
    )


def test_a_set_becomes_checked_fields_grouped_by_patient(run, site, tmp_path):
    said = run("import-labels", site, files.coco(tmp_path / "all.json", TEN[:2], patient="P1"))
    assert "Cells:        4 (2 uninfected, 2 ring)" in said
    assert [truth(field) for field in Slide.objects.get().fields.all()] == [READ, READ]
    assert set(Label.objects.values_list("source", flat=True)) == {"import"}
    assert crops.open_picture(Field.objects.first()).pixels.shape == (100, 200, 3)
    assert AuditEntry.objects.get(action="labels.imported").after["fields"] == 2


def test_a_dry_run_and_a_second_run_add_nothing(run, site, tmp_path, everything):
    path, empty = files.coco(tmp_path / "all.json", TEN[:2]), everything()
    assert "New fields:   2" in run("import-labels", site, path, "--dry-run")
    assert everything() == empty
    run("import-labels", site, path)
    once = everything()
    assert "Already here: 2" in run("import-labels", site, path)
    changed = files.coco(path, TEN[:2], files.CELLS[:1])
    assert "Its earlier import stands" in run("import-labels", site, changed)
    assert everything() == once


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_one_problem_stops_it_all_and_each_is_listed(run, site, tmp_path, everything, options):
    write(tmp_path / "classes.txt", "\n".join(files.NAMES))
    for name in "abc":
        photo(tmp_path / f"{name}.jpg")
        write(tmp_path / f"{name}.txt", files.yolo_rows())
    write(tmp_path / "c.jpg", (tmp_path / "c.jpg").read_bytes()[:2000])
    before = everything()
    assert "The image is damaged" in run("import-labels", site, tmp_path, *options, fails=True)
    write(tmp_path / "b.txt", files.yolo_rows() + "0 0.5 0.5 7 0.1")
    said = run("import-labels", site, tmp_path, *options, fails=True)
    assert 'b.txt:3: "7" is out of range' in said
    assert "Nothing was imported. Problems: 2." in said
    assert everything() == before


def test_a_failure_while_saving_leaves_nothing(run, site, tmp_path, everything, monkeypatch):
    def disk_full(*args, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(label_import.audit, "record", disk_full)
    before = everything()
    assert "No space" in run("import-labels", site, files.coco(tmp_path / "a.json"), fails=True)
    assert everything() == before


def test_imported_data_stays_out_of_the_clinic(run, site, reviewer, tmp_path):
    own = lab.analysed_slide(site, reviewer, patient="P1")
    run("import-labels", site, files.coco(tmp_path / "all.json", patient="P1"))
    field = Field.objects.exclude(slide=own).get()
    suspect = Cell((60, 60, 80, 80), "infected", 0.9, 0.9, 0.9)
    found = Analysis(200, 100, lab.bundle().name, (suspect,), ("blurred",))
    jobs.store_analysis(field, crops.open_picture(field), found, lab.bundle())

    assert truth(Field.objects.get(pk=field.pk)) == READ
    assert list(own.patient.slides.all()) == list(Slide.objects.clinical()) == [own]
    assert queue.take_next(site, reviewer).slide == own
    assert list(Slide.objects.in_queue()) == [own]
    assert not Result.objects.exists()


def test_the_worker_takes_a_patients_field_before_a_set(run, site, reviewer, tmp_path):
    run("import-labels", site, files.coco(tmp_path / "all.json", TEN))
    assert claims.Scheduler().next() == Field.objects.earliest("pk").pk
    assert lab.upload(site, reviewer).pk == claims.Scheduler().next()


def test_a_sets_held_out_parts_stay_held_out(run, site, tmp_path):
    files.coco(tmp_path / "test.json", TEN)
    files.coco(tmp_path / "val.json", [f"v{name}" for name in TEN[:4]])
    assert "14 (10 test, 4 validation)" in run("import-labels", site, tmp_path)
    assert Field.objects.filter(slide__patient__split="test").count() == 10


def test_a_patient_or_photo_on_both_sides_is_test_data(run, site, tmp_path):
    files.coco(tmp_path / "train.json", ["a.jpg"], patient="P1")
    files.coco(tmp_path / "test.json", ["b.jpg"], patient="p1")
    files.coco(tmp_path / "more_train.json", ["c.jpg"])
    shutil.copy(tmp_path / "c.jpg", tmp_path / "d.jpg")
    files.coco(tmp_path / "other_test.json", ["d.jpg"])
    run("import-labels", site, tmp_path)
    run("import-labels", site, files.coco(tmp_path / "late_train.json", ["e.jpg"], patient="P1"))
    assert list(Field.objects.values_list("slide__patient__split", flat=True)) == ["test"] * 4


def test_test_data_is_refused_where_the_site_already_learns_from_it(run, site, tmp_path):
    run("import-labels", site, files.coco(tmp_path / "val.json", ["a.jpg"], patient="P1"))
    same_photo = files.coco(tmp_path / "test.json", ["a.jpg"])
    assert "already has this photo" in run("import-labels", site, same_photo, fails=True)
    same_patient = files.coco(tmp_path / "test.json", ["b.jpg"], patient="P1")
    assert '"P1" was imported before' in run("import-labels", site, same_patient, fails=True)
    assert "1 (1 test)" in run("import-labels", site, same_patient, "--name", "another study")


def test_a_photo_that_the_clinic_has_keeps_its_own_review(run, site, reviewer, tmp_path):
    path = files.coco(tmp_path / "all.json")
    data = (tmp_path / "a.jpg").read_bytes()
    photos.receive(site, reviewer, patient="P1", slide="S1", data=data)
    assert "Its own review stands" in run("import-labels", site, path)
    assert Field.objects.get().checked_in is None


def test_a_field_that_marks_nothing_is_left_out_unless_asked_for(run, site, tmp_path):
    path = files.coco(tmp_path / "all.json", cells=[])
    assert "marks no cell, and is left out" in run("import-labels", site, path)
    assert not Field.objects.exists()
    run("import-labels", site, path, "--keep-empty")
    assert truth(Field.objects.get()) == []


def test_a_cell_boxed_as_red_and_as_infected_is_one_infected_cell(run, site, tmp_path):
    cells = [(name, (-3, 10, 20.4, 30)) for name in ("rbc", "ring", "infected", "rbc")]
    run("import-labels", site, files.coco(tmp_path / "all.json", cells=cells))
    assert truth(Field.objects.get()) == [((0, 10, 20, 30), "infected", "ring")]


def test_a_point_on_a_rotated_field_becomes_a_box_of_its_neighbours_size(run, site, tmp_path):
    photo(tmp_path / "a.jpg", orientation=8)
    cells = [("Uninfected", (x, 0, x + 20, 20)) for x in range(0, 160, 20)]
    path = write(tmp_path / "a.txt", files.nlm_text([*cells, ("Parasitized", (150, 60) * 2)]))
    run("import-labels", site, path)
    field = Field.objects.get()
    assert (field.width, field.height) == (100, 200)
    assert truth(field)[-1] == ((50, 40, 70, 60), "infected", "")


def test_a_field_of_points_only_is_measured_or_given_a_size(run, site, other_site, tmp_path):
    drawn = draw_field(3, red_cells=40, cell_size=48)
    photo(tmp_path / "a.png", pixels=drawn.pixels)
    boxes = [cell.box for cell in drawn.cells if cell.label == "uninfected"]
    points = [("Uninfected", ((x0 + x1) / 2, (y0 + y1) / 2) * 2) for x0, y0, x1, y1 in boxes]
    path = write(tmp_path / "a.txt", files.nlm_text(points, drawn.pixels.shape[1::-1]))
    run("import-labels", site, path)
    run("import-labels", other_site, path, "--cell-size", 30)
    measured, given = (
        median(box[2] - box[0] for box, _, _ in truth(Field.objects.get(site=each)))
        for each in (site, other_site)
    )
    assert (measured, given) == (pytest.approx(48, rel=0.2), 30)


def test_counted_fields_and_demo_sites_are_refused(run, site, tmp_path):
    photo(tmp_path / "a.jpg")
    row = '[{"name": "a.jpg", "patient": "C1", "red_cells": 200, "infected": [[5, 5]]}]'
    path = write(tmp_path / "counts.json", row)
    assert "counted, not marked" in run("import-labels", site, path, fails=True)
    site.is_demo = True
    site.save()
    assert "demo site" in run("import-labels", site, files.coco(tmp_path / "a.json"), fails=True)


def test_a_set_that_names_no_film_is_stored_as_its_pictures_show(run, site, tmp_path):
    drawn = thick_synthetic.draw_thick_field(1).pixels
    files.photo(tmp_path / "TF1_A" / "a.jpg", pixels=drawn)
    rows = "1-1,Parasite,,Circle,2,50,40,53,44\n1-2,White_Blood_Cell,,Point,1,90,60"
    files.write(tmp_path / "TF1_A" / "a.txt", f"2,{drawn.shape[1]},{drawn.shape[0]}\n{rows}")
    run("import-labels", site, tmp_path)
    assert Field.objects.get().film == "thick"
    assert Label.objects.get(name="white_cell").box == [75, 45, 105, 75]
