import pytest

from xai.study.recipe import PRESETS, StudyError, read_recipe

MODEL = 'name = "mine"\n[models.A]\nbackbone = "resnet18"\n'


def test_the_paper_preset_is_the_papers_recipe():
    recipe = read_recipe("paper")
    rates = {name: model.training.learning_rate for name, model in recipe.models.items()}
    assert rates == {
        "ResNet-18": 1e-3,
        "EfficientNet-B0": 1e-3,
        "MobileNetV3-Large": 1e-3,
        "ViT-B/16": 1e-4,
    }
    assert {
        (
            model.side,
            model.subset,
            model.training.batch,
            model.training.epochs,
            model.training.patience,
        )
        for model in recipe.models.values()
    } == {(224, None, 4, 100, 5)}
    assert (recipe.folds, recipe.resize, recipe.alpha) == (5, 256, 0.01)


def test_a_recipe_saved_by_notepad_reads_the_same(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(PRESETS["short"].read_text(), "utf-8-sig", newline="\r\n")
    assert read_recipe(str(path)) == read_recipe("short")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MODEL + "sides = 64", "models.A.sides: Extra inputs"),
        (MODEL + "side = 8", "models.A.side: Input should be greater"),
        (MODEL + "training = {batch = 4, learning_rate = 0.1}", "either steps, or epochs"),
        (MODEL + "training = {batch = 4, learning_rate = nan, steps = 1}", "finite"),
        (MODEL.replace("A", "Ensemble"), "no model may be named Ensemble"),
        ("folds = 1\n" + MODEL, "folds: Input should be greater"),
        (MODEL + "side: 64", "not TOML.*line 4"),
    ],
)
def test_a_faulty_recipe_is_refused_with_the_place(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(StudyError, match=message):
        read_recipe(str(tmp_path / "mine.toml"))


def test_an_unknown_recipe_lists_the_presets():
    with pytest.raises(StudyError, match=r"neither a file nor a preset \(paper, short\)"):
        read_recipe("shrot")
