import json
from collections import Counter
from pathlib import Path

import pytest
import yaml
from django.conf import settings
from django.db.models import F

from diagnosis.models import Field, Patient, PatientIdentity
from diagnosis.review import readings
from diagnosis.review.state import checked_cells
from diagnosis.training.labels.classes import EXPORTED
from diagnosis.training.labels.reading import read_fields
from tests.diagnosis import lab
from tests.diagnosis import label_files as files

EVERY_CLASS = [(name, (20 * i, 7 * i, 20 * i + 19, 7 * i + 23)) for i, name in enumerate(EXPORTED)]


def truth(site):
    """For each patient, their checked fields' cells."""
    patients = {}
    for field in Field.objects.filter(site=site).exclude(checked_in=None):
        cells = sorted((cell.box, cell.name, cell.stage) for cell in checked_cells(field))
        patients.setdefault(field.slide.patient_id, []).append(cells)
    return sorted(map(sorted, patients.values()))


@pytest.fixture
def reviewed(site, reviewer):
    """A signed slide of three fields, two of them wholly checked."""
    fields = [
        lab.analysed_field(site, reviewer, "SLIDE-Q9", "WANJIRU-77", red_cells=12, infected=1)
        for _ in range(3)
    ]
    PatientIdentity.objects.update(name="Achieng Odhiambo")
    reading = readings.open_slide(fields[0].slide, reviewer)
    lab.decide(reading, reviewer, parasites=2)
    for field in fields[:2]:
        lab.act(reading, reviewer, "verdict", field=field.pk, name="checked")
    lab.sign(reading, reviewer)


@pytest.fixture
def imported(run, site, tmp_path):
    for part in ("val", "test"):
        files.coco(tmp_path / "source" / f"{part}.json", [f"{part}.jpg"], EVERY_CLASS)
    run("import-labels", site, tmp_path / "source")


@pytest.mark.usefixtures("reviewed", "imported")
@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_export_then_import_gives_the_same_cells_and_names_nobody(
    run, site, other_site, tmp_path, format
):
    out = tmp_path / "out"
    assert "Fields:   4" in run("export-labels", site, out, "--format", format, "--no-partial")
    assert "Already here: 4" in run("import-labels", site, out)
    run("import-labels", other_site, out.rename(tmp_path / "moved"))
    assert truth(other_site) == truth(site)
    assert sorted(map(len, truth(site))) == [1, 1, 2]
    tests = Field.objects.filter(slide__patient__split="test").exclude(checked_in=None)
    assert tests.filter(site=other_site).count() >= tests.filter(site=site).count() > 0

    for path in (tmp_path / "moved").rglob("*.*"):
        content = (str(path.relative_to(tmp_path)).encode() + path.read_bytes()).lower()
        for secret in (b"wanjiru", b"achieng", b"slide-q9", b"kisumu", b"exif", b"source"):
            assert secret not in content, path


@pytest.mark.usefixtures("imported")
def test_stock_ultralytics_reads_the_export(run, site, tmp_path, monkeypatch):
    from diagnosis.training.models import yolo

    # Only now, with its telemetry off.
    from ultralytics.data import YOLODataset, utils  # isort: skip

    monkeypatch.setattr(utils, "check_font", lambda *args: None)  # It would download one.
    Patient.objects.filter(split="test").update(split="train")
    run("export-labels", site, tmp_path / "out", "--format", "yolo")
    data = utils.check_det_dataset(str(tmp_path / "out/data.yaml"), autodownload=False)
    for part in ("train", "val"):
        [field] = YOLODataset(data[part], data=data, augment=False, hyp=yolo.get_cfg()).labels
        boxes = (field["bboxes"] * (200, 100, 200, 100)).tolist()
        read = {
            data["names"][int(index)]: tuple(
                map(round, (x - w / 2, y - h / 2, x + w / 2, y + h / 2))
            )
            for (index,), (x, y, w, h) in zip(field["cls"], boxes, strict=True)
        }
        assert read == dict(EVERY_CLASS)


@pytest.mark.usefixtures("imported")
def test_boxes_follow_a_photo_that_is_stored_reduced(run, site, tmp_path):
    Field.objects.update(width=F("width") * 2, height=F("height") * 2)
    run("export-labels", site, tmp_path / "out")
    assert read_fields(tmp_path / "out")[0].cells[2].box == (20, 7, 30, 18)


@pytest.mark.usefixtures("imported")
def test_other_sites_and_erased_patients_stay_out(run, site, other_site, tmp_path):
    assert "no labelled field" in run("export-labels", other_site, tmp_path / "out", fails=True)
    PatientIdentity.objects.filter(patient__split="test").delete()
    run("export-labels", site, tmp_path / "out")
    assert Counter(each.image.parent.name for each in read_fields(tmp_path / "out")) == {"val": 1}


@pytest.mark.usefixtures("imported")
def test_an_export_replaces_nothing_and_is_whole_or_absent(run, site, tmp_path):
    assert "not an empty folder" in run("export-labels", site, tmp_path / "source", fails=True)
    Path(settings.MEDIA_ROOT, Field.objects.first().image.name).write_bytes(b"rot")
    assert "lost or damaged" in run("export-labels", site, tmp_path / "out", fails=True)
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


def test_thick_fields_go_in_and_out_apart_from_thin_ones(run, site, tmp_path):
    cells = [
        ("parasite", (10, 10, 20, 20)),
        ("parasite", (12, 12, 18, 18)),
        ("WBC", (50, 9, 90, 49)),
    ]
    thin = files.coco(tmp_path / "thin" / "a.json")
    thick = files.coco(tmp_path / "thick" / "a.json", cells=cells)
    files.coco(tmp_path / "thick" / "b.json", ["b.jpg"], cells[:1], white_cells_labelled=False)
    assert "marks red cells" in run("import-labels", site, thin, "--film", "thick", fails=True)
    run("import-labels", site, thin)
    assert "white cells are not marked" in run("import-labels", site, thick.parent, "--film=thick")
    films = Field.objects.order_by("pk").values_list("film", "film_is_given")
    assert list(films) == [("thin", True), ("thick", True)]

    assert "--film" in run("export-labels", site, tmp_path / "out", fails=True)
    run("export-labels", site, tmp_path / "out", "--film", "thick")
    [field] = read_fields(tmp_path / "out")
    assert sorted(cell.label for cell in field.cells) == ["infected", "infected", "white_cell"]


def test_ordinary_decisions_are_exported_as_partial(run, site, other_site, reviewer, tmp_path):
    field = lab.analysed_field(site, reviewer, infected=5, false_alarms=2)
    lab.analysed_field(site, reviewer)  # Nobody decides a cell in this one.
    lab.analysed_field(site, reviewer, "unsigned", infected=1)
    reading = readings.open_slide(field.slide, reviewer)
    parasites = lab.undecided(reading)[:5]
    lab.decide(reading, reviewer, parasites=3)
    lab.act(reading, reviewer, "label", cells=parasites[3:], name="infected")
    lab.sign(reading, reviewer)

    assert "Partial:  1" in run("export-labels", site, tmp_path / "coco")
    (document,) = (json.loads(file.read_text()) for file in (tmp_path / "coco").glob("*.json"))
    assert [image["partial"] for image in document["images"]] == [True]
    assert sum(each.get("in_batch", False) for each in document["annotations"]) == 2
    run("import-labels", other_site, tmp_path / "coco")
    ((cells,),) = truth(other_site)
    undecided = len(field.analysis.cells) - 7
    assert Counter(cell[1] for cell in cells) == {
        "infected": 5,
        "uninfected": 2,
        "unsure": undecided,
    }

    run("export-labels", site, tmp_path / "yolo", "--format", "yolo")
    (listed,) = yaml.safe_load((tmp_path / "yolo" / "data.yaml").read_text())["partial"]
    assert (tmp_path / "yolo" / listed).exists()
    assert len(read_fields(tmp_path / "yolo")) == 1
