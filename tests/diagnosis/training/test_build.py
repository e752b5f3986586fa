import shutil
from collections import Counter
from io import StringIO

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from diagnosis.training.data.corpus import hold_out, read_corpus
from diagnosis.training.data.model_boxes import CellBoxer, add_marks
from diagnosis.training.labels.fields import LabelledCell
from diagnosis.training.recipe import RECIPES, read_recipe
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.images import Picture
from diagnosis.vision.pipeline import Analyser
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis.smears import REAL_DATA, needs_real_images, starter, write_coco, write_cutouts

RECIPE = """
name = "tiny"
detector = "yolov5-slim"
backbone = "mobilenetv3_large_100.ra_in1k"
pretrained = false
validation_share = 0.34
composed_scenes = 2
seeded_scenes = 3
false_alarm_rate = 0.01
doubt_rate = 0.05
reports = {drawn = ["fields/test.json"]}

[schedules]
cells = { steps = 2, batch = 2, learning_rate = 0.001 }
infected = { steps = 2, batch = 2, learning_rate = 0.001 }
classifier = { steps = 2, batch = 32, learning_rate = 0.0001 }
hard_cases = { steps = 3, batch = 32, learning_rate = 0.0001 }

[[sources]]
name = "Drawn"
credit = "Synthetic, drawn by Smearlab."
terms = "Free for any use."
fields = ["fields/train.json"]
cells = ["cells"]

[[sources]]
name = "Drawn, with only the parasites marked"
credit = "Synthetic."
terms = "Free."
fields = ["parasites/train.json", "negative/train.json"]
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_coco(folder / "fields", [1, 2, 3])
    write_coco(folder / "fields", [4], "test.json")
    write_coco(folder / "parasites", [5], marked=["infected"])
    write_coco(folder / "negative", [6], infected=0, marked=[])
    write_cutouts(folder / "cells", [1, 2, 3])
    (folder / "tiny.toml").write_text(RECIPE)
    return folder


def train(data, out, *options, recipe=None):
    call_command(
        "train", data, out, "--recipe", recipe or data / "tiny.toml", *options, stdout=StringIO()
    )


@pytest.mark.starter
def test_a_run_goes_on_from_a_parent_and_its_finished_stages_to_a_working_bundle(data, tmp_path):
    work = tmp_path / "out.work"
    work.mkdir()
    for stage in ("cells", "infected"):
        shutil.copy(STARTER / f"{stage}.safetensors", work)
    train(data, tmp_path / "out", "--parent", "starter")

    bundle = Bundle.open(tmp_path / "out")
    assert {path.stem for path in work.glob("*.checkpoint")} == {"classifier", "hard_cases"}
    assert (bundle.folder / "classifier.onnx").read_bytes() != (
        STARTER / "classifier.onnx"
    ).read_bytes()
    for fact in (
        "Free for any use.",
        "| 2 fields, 16 infected cells | 1 fields, 8",
        "fields/test.json",
        "| parasites/train.json | 1 fields, 8 infected cells |",
        f"fine-tuned from `{Bundle.open(STARTER).name}`",
    ):
        assert fact in bundle.card
    analysis = Analyser(bundle).analyse(Picture.of(draw_field(9, red_cells=40, infected=5).pixels))
    assert (analysis.bundle, analysis.red_cells) == (bundle.name, 40)
    assert 5 <= analysis.infected <= 8

    with pytest.raises(CommandError, match="never overwritten"):
        train(data, tmp_path / "out")
    with pytest.raises(CommandError, match="another recipe, parent or seed"):
        train(data, tmp_path / "other", "--work", work, "--parent", "starter", "--seed", "1")


def test_models_that_learnt_nothing_give_a_message_and_no_bundle(data, tmp_path):
    with pytest.raises(CommandError, match="more data or for more steps"):
        train(data, tmp_path / "out")
    assert len(list((tmp_path / "out.work").glob("*.checkpoint"))) == 4
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("fields/train.json", "fields/test.json", "for reporting only"),
        ("fields/train.json", "fields/lost.json", "lost.json"),
        ('terms = "Free for any use."', "", "terms"),
        ("hard_cases =", "hard =", "hard_cases"),
    ],
)
def test_a_bad_recipe_is_refused_by_cause(data, tmp_path, old, new, message):
    (tmp_path / "bad.toml").write_text(RECIPE.replace(old, new))
    with pytest.raises(CommandError, match=message):
        train(data, tmp_path / "out", recipe=tmp_path / "bad.toml")


@pytest.mark.starter
def test_sets_that_mark_only_parasites_or_nothing_get_their_red_cells_boxed(data):
    corpus, _ = read_corpus(read_recipe(data / "tiny.toml").without("fields/train.json"), data)
    boxer = CellBoxer(starter().graphs.cells, starter().bundle.design)
    assert corpus.real_scenes() == []
    counts = {
        scene.kind: (len(scene.where("infected")), len(scene.where("uninfected")))
        for scene in corpus.real_scenes(boxer)
    }
    assert counts == {
        "real": (8, pytest.approx(22, abs=1)),
        "negative": (0, pytest.approx(30, abs=1)),
    }


def test_a_mark_labels_the_cell_that_holds_it():
    boxes = np.array([[0, 0, 50, 50], [40, 0, 90, 50], [200, 0, 250, 50], [300, 0, 350, 50]])
    marks = [
        LabelledCell((38, 20, 46, 28), "infected", "ring"),
        LabelledCell((10, 10, 14, 14), "unsure"),
        LabelledCell((220, 20, 224, 24), "artefact"),
        LabelledCell((290, 0, 360, 60), "white_cell"),
        LabelledCell((495, 20, 505, 30), "infected"),
    ]
    assert add_marks(boxes, np.full(4, "uninfected"), tuple(marks), 50) == (
        LabelledCell((0, 0, 50, 50), "infected", "ring"),
        LabelledCell((40, 0, 90, 50), "unsure"),
        LabelledCell((200, 0, 250, 50), "uninfected"),
        marks[3],
        LabelledCell((482.5, 7.5, 517.5, 42.5), "infected"),
    )


@pytest.mark.parametrize("path", sorted(RECIPES.iterdir()), ids=lambda path: path.stem)
def test_every_shipped_recipe_can_be_read(path):
    assert read_recipe(path).name.startswith(path.stem)


@given(st.lists(st.sampled_from("abcdefghij"), max_size=60), st.floats(0, 1))
def test_the_held_out_share_is_kept_whatever_the_order(patients, share):
    chosen = hold_out(patients, share)
    assert chosen == hold_out(patients[::-1], share)
    assert sum(Counter(patients)[name] for name in chosen) <= share * len(patients) + 1e-9


@needs_real_images
def test_no_patient_of_the_starter_lies_on_both_sides():
    def patients(corpus):
        fields = [field for each in corpus.fields.values() for field in each]
        return {item.patient for item in (*fields, *corpus.cells, *(p for p, _ in corpus.photos))}

    train, validation = read_corpus(read_recipe(RECIPES / "starter.toml"), REAL_DATA)
    assert set(validation.fields) == set(train.fields)
    assert not patients(train) & patients(validation)
