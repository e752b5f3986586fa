"""The command from end to end, on tiny networks that need no download."""

import io
import json
import re
import shutil
from contextlib import chdir

import pytest
from django.core.management import CommandError, call_command

from labsite.home import lock
from tests.xai.study.drawn import write_cells
from xai.attribution.methods import METHODS
from xai.study import candidates, cost, explanations

RECIPE = """
name = "tiny"
folds = 2

[samples]
timed_runs = 2
corrupted_per_class = 3
curve_steps = 7
integration_steps = 4
shap_samples = 2
score_cam_channels = 2

[models.CNN]
backbone = "test_resnet"
pretrained = false
side = 32
training = { batch = 16, learning_rate = 0.01, steps = 50 }
explain = 2

[models."<b>$_$ViT"]
backbone = "test_vit"
pretrained = false
side = 32
subset = 48
explain = 0
"""
VIT = "<b>$_$ViT"


def study(folder, *arguments):
    errors = io.StringIO()
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        # A process of its own would import torch again for every model.
        patch.setattr(cost, "measure_apart", lambda model, runs: cost.measure(model, runs, 1))
        call_command("study", "cells", "--recipe=tiny.toml", *arguments, stderr=errors)
    return errors.getvalue()


def figures(folder):
    return json.loads((folder / "study/study.json").read_text())


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_cells(folder / "cells", "ABCDEFGHIJKL")
    write_cells(folder / "test", "XYZ", seed=1)
    (folder / "cells/Parasitized/<script>.png").write_text("no image")
    (folder / "tiny.toml").write_text(RECIPE)
    (folder / "errors.txt").write_text(study(folder, "--test=test"))
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_models_learn_and_are_compared_on_the_same_cells(finished):
    folds = figures(finished)["folds"]
    assert folds["own_cells"]["CNN"]["accuracy"]["mean"] > 0.9
    counts = {name: model["cells"] for name, model in folds["own_cells"].items()}
    assert counts == {"CNN": 72, VIT: 48, "Ensemble": 48}
    assert {model["cells"] for model in folds["same_cells"].values()} == {48}
    assert figures(finished)["test"]["models"]["CNN"]["together"]["accuracy"] > 0.9


def test_corruption_is_measured_from_cells_called_rightly(finished):
    for model in figures(finished)["robustness"]["models"].values():
        assert model["accuracy"]["clean"] == 1
        assert model["confidence"]["gaussian_noise"][-1] != model["confidence"]["clean"]


def test_every_method_has_curves_and_loses_stability_with_noise(finished):
    model = figures(finished)["explanations"]["CNN"]["methods"]
    for method in METHODS:
        insertion, deletion = model[method]["insertion"], model[method]["deletion"]
        assert insertion[-1] == pytest.approx(deletion[0], abs=1e-4)
        assert insertion[-1] > 0.5
        noise = model[method]["stability_by_level"]["gaussian_noise"]
        assert noise[-1] <= noise[0]
    assert model["integrated_gradients"]["deletion_area"] < model["random"]["deletion_area"]


def test_the_report_is_one_file_of_text_and_plots(finished):
    page = (finished / "study/report.html").read_text()
    links = re.findall(r'(?:src|href)="([^#,"][^,"]*)', page)
    assert links == ["data:image/svg+xml;base64"] * 5
    assert "<b>" not in page
    assert "<script>" not in page
    assert "&lt;script&gt;.png: The file is not an image" in page
    assert (finished / "errors.txt").read_text().startswith("Skipped <script>.png: ")


def test_a_study_goes_on_with_what_is_missing_and_owes_nothing_to_the_test_cells(
    finished, copy, monkeypatch
):
    next(copy.glob("study/work/model-*/explanations-*/*.json")).unlink()
    for path in copy.glob("study/work/model-*/held-out1.npy"):
        path.rename(path.with_stem("held-out1.partial"))
    explained, explain = [], explanations._explain
    monkeypatch.setattr(explanations, "_explain", lambda *a: explained.append(a) or explain(*a))
    monkeypatch.delattr(candidates, "fine_tune")
    study(copy)
    assert len(explained) == 1
    assert figures(copy) == figures(finished) | {"test": None}


@pytest.mark.parametrize("change", ["cells", "recipe", "seed"])
def test_results_are_not_reused_after_a_change(copy, monkeypatch, change):
    if change == "cells":
        write_cells(copy / "cells", "A", seed=9)
    if change == "recipe":
        (copy / "tiny.toml").write_text(RECIPE.replace("0.01", "0.02"))

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(candidates, "fine_tune", interrupt)
    with pytest.raises(CommandError, match="The same command goes on"):
        study(copy, "--only=folds", f"--seed={int(change == 'seed')}")


def test_one_model_that_learns_nothing_still_gets_a_report(copy):
    alone = RECIPE.partition('[models."<b>')[0].replace("0.01, steps = 50", "1e-30, steps = 1")
    (copy / "tiny.toml").write_text(alone.replace("explain = 2", "explain = 0"))
    study(copy)
    results = figures(copy)
    assert (results["folds"]["bootstrap"], results["explanations"]) == (None, {})
    assert results["folds"]["own_cells"]["CNN"]["accuracy"]["mean"] < 0.9
    assert "Not measured" in (copy / "study/report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--test=cells"], "both the study's cells and the test cells: 12, such as a"),
        (["--test=absent"], "absent: not a folder"),
        (["--patient=cell"], "Too few patients have infected cells: 1"),
        (["--patient=("], "no regular expression"),
        (["--seed=-1"], "--seed must be from 0"),
        (["--out=tiny.toml"], "Not a directory"),
    ],
)
def test_bad_input_is_named(finished, arguments, message):
    with pytest.raises(CommandError, match=message):
        study(finished, *arguments)


def test_two_studies_do_not_share_a_folder(finished):
    with lock(finished / "study/work", "study"), pytest.raises(CommandError, match="Another study"):
        study(finished)
