import json
import shutil
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from continual.method import stream, transfer
from continual.method.confusion import METRICS
from continual.method.site_folders import FOLDS, read_site
from diagnosis.vision.bundle import MODEL_NAMES, STARTER
from tests.diagnosis.smears import write_coco, write_cutouts

HEALTHY = ("red blood cell", "uninfected")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    data = tmp_path_factory.mktemp("sites")
    for name, first in (("pale", 10), ("blue", 20)):
        write_coco(data / name, range(first, first + 3))
        write_coco(data / name, [first + 5], "test.json")
    return [data / "pale", data / "blue"]


def test_a_stream_writes_its_figures_and_is_not_done_twice(folders, tmp_path, monkeypatch):
    # Stands in for the first model's training, which takes a quarter of an hour.
    (first := tmp_path / "out.json.work" / "first").mkdir(parents=True)
    for name in MODEL_NAMES:
        shutil.copy(STARTER / f"{name}.safetensors", first)
    out, printed = tmp_path / "out.json", StringIO()
    options = ["--out", out, "--steps", "1", "--folds", "1", "--detector", "yolov5-slim"]
    options += ["--strategy", "baseline", "--strategy", "confidence_replay"]
    call_command("continual", *folders, *options, stdout=printed)

    results = json.loads(out.read_text())
    assert [(r["strategy"], r["fold"], r["sites"]) for r in results] == [
        ("baseline", 0, ["pale", "blue"]),
        ("confidence_replay", 0, ["pale", "blue"]),
    ]
    for result in results:
        assert tuple(result["metrics"]) == METRICS
        found = result["metrics"]["cell_sensitivity"]
        assert (found["totals"], found["random"]) == ([8, 8], [0, 0])
        assert found.items() >= transfer.summarise(found["matrix"], [0, 1], [0, 0]).items()
        assert found["average"] > 0.5
        assert result["metrics"]["image_specificity"]["average"] is None
    assert results[0]["metrics"]["cell_accuracy"]["bwt"] == 0
    assert "confidence_replay, fold 0: cell sensitivity" in printed.getvalue()
    (replayed,) = out.with_suffix(".json.work").glob("*/*.replayed.json")
    assert len(json.loads(replayed.read_text())) == 1

    out.unlink()
    monkeypatch.setattr(stream, "update", None)
    monkeypatch.setattr(stream, "score", None)
    call_command("continual", *folders, *options, stdout=printed)
    assert json.loads(out.read_text()) == results
    with pytest.raises(CommandError, match="other sites or options"):
        call_command("continual", *folders, *options, "--lambda", "3")


def test_single_cells_are_composed_into_fields_and_folds_keep_patients_whole(tmp_path):
    write_cutouts(tmp_path / "phone" / "train", [1, 2, 3])
    write_cutouts(tmp_path / "phone" / "test", [4])
    site = read_site(tmp_path / "phone", tmp_path / "scratch")
    assert {field.patient for field in site.test} == {"C4"}
    assert all(field.image.exists() and field.red_cells > 20 for field in site.train)
    folds = [[{f.patient for f in side} for side in site.split(fold)] for fold in range(FOLDS)]
    assert all(not train & held_out for train, held_out in folds)
    assert sorted(name for _, held_out in folds for name in held_out) == ["C1", "C2", "C3"]


@pytest.mark.starter
def test_a_site_that_marks_only_parasites_gets_its_red_cells_boxed(folders, tmp_path):
    folder = shutil.copytree(folders[0], tmp_path / "phone")
    labels = json.loads((folder / "train.json").read_text())
    healthy = {each["id"] for each in labels["categories"] if each["name"] in HEALTHY}
    labels["annotations"] = [a for a in labels["annotations"] if a["category_id"] not in healthy]
    (folder / "train.json").write_text(json.dumps(labels))
    for marked, whole in zip(
        *(read_site(f, tmp_path).train for f in (folder, folders[0])), strict=True
    ):
        assert marked.red_cells == pytest.approx(whole.red_cells, rel=0.15)
        assert marked.cells != whole.cells


def test_a_bad_stream_is_refused_by_cause(folders, tmp_path):
    for arguments, message in (
        (folders[:1], "two or more"),
        ([folders[0]] * 2, "name of its own"),
        ([folders[0], tmp_path], "no train.json"),
        ([*folders, "--steps", "0"], "--steps must be above 0"),
        ([*folders, "--lambda", "nan"], "--lambda"),
    ):
        with pytest.raises(CommandError, match=message):
            call_command("continual", *arguments, "--out", tmp_path / "out.json")
