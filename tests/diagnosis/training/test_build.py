import shutil
from collections import Counter
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from diagnosis.management.commands.train import RECIPES
from diagnosis.training.data.corpus import hold_out, read_corpus
from diagnosis.training.recipe import read_recipe
from diagnosis.vision.bundle import MODEL_NAMES, STARTER, Bundle
from diagnosis.vision.images import Picture
from diagnosis.vision.pipeline import Analyser
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis.smears import REAL_DATA, needs_real_images, write_coco, write_cutouts

RECIPE = """
name = "tiny"
detector = "yolov5-slim"
backbone = "mobilenetv3_large_100"
pretrained = false
validation_share = 0.34
composed_scenes = 2
false_alarm_rate = 0.01
doubt_rate = 0.05
reports = {drawn = ["fields/test.json"]}

[schedules]
cells = { steps = 2, batch = 2, learning_rate = 0.001 }
infected = { steps = 2, batch = 2, learning_rate = 0.001 }
classifier = { steps = 2, batch = 8, learning_rate = 0.001 }
hard_cases = { steps = 3, batch = 32, learning_rate = 0.0001 }

[[sources]]
name = "Drawn"
credit = "Synthetic, drawn by Smearlab."
terms = "Free for any use."
fields = ["fields/train.json"]
cells = ["cells"]
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_coco(folder / "fields", [1, 2, 3])
    write_coco(folder / "fields", [4], "test.json")
    write_cutouts(folder / "cells", [1, 2, 3])
    (folder / "tiny.toml").write_text(RECIPE)
    return folder


def train(data, out, *options, recipe=None):
    call_command(
        "train", data, out, "--recipe", recipe or data / "tiny.toml", *options, stdout=StringIO()
    )


def test_a_run_goes_on_from_its_finished_stages_to_a_bundle_that_works(data, tmp_path):
    work = tmp_path / "out.work"
    work.mkdir()
    for stage in MODEL_NAMES:
        shutil.copy(STARTER / f"{stage}.safetensors", work)
    train(data, tmp_path / "out")

    bundle = Bundle.open(tmp_path / "out")
    assert [path.stem for path in work.glob("*.checkpoint")] == ["hard_cases"]
    assert (bundle.folder / "classifier.onnx").read_bytes() != (
        STARTER / "classifier.onnx"
    ).read_bytes()
    for fact in (
        "Free for any use.",
        "| 2 fields, 16 infected cells | 1 fields, 8",
        "fields/test.json",
    ):
        assert fact in bundle.card
    analysis = Analyser(bundle).analyse(Picture.of(draw_field(9, red_cells=40, infected=5).pixels))
    assert (analysis.bundle, analysis.red_cells) == (bundle.name, 40)
    assert 5 <= analysis.infected <= 8

    with pytest.raises(CommandError, match="never overwritten"):
        train(data, tmp_path / "out")
    with pytest.raises(CommandError, match="another recipe or seed"):
        train(data, tmp_path / "other", "--work", work, "--seed", "1")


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
