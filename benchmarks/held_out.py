"""The starter's own split of a training set, for benchmarks that must not touch test data."""

from pathlib import Path

from diagnosis.training.data.corpus import hold_out
from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.labels.reading import read_fields
from diagnosis.training.recipe import RECIPES, read_recipe


def split(labels: Path, recipe_name: str) -> tuple[list[LabelledField], list[LabelledField]]:
    """The fields that it trained on, and those that it held out for validation."""
    fields = read_fields(labels, with_test=False)
    recipe = read_recipe(RECIPES / f"{recipe_name}.toml")
    patients = [field.patient for field in fields]
    held_out = set(recipe.validation_patients) or hold_out(patients, recipe.validation_share)
    return (
        [field for field in fields if field.patient not in held_out],
        [field for field in fields if field.patient in held_out],
    )


def read(paths: list[Path], validation: bool, recipe_name: str = "starter") -> list[LabelledField]:
    sets = (split(path, recipe_name)[1] if validation else read_fields(path) for path in paths)
    return [field for fields in sets for field in fields]
