"""The starter's own split of a training set, for benchmarks that must not touch test data."""

from pathlib import Path

from diagnosis.training.data.corpus import hold_out
from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.labels.reading import read_fields
from diagnosis.training.recipe import RECIPES, read_recipe


def split(labels: Path) -> tuple[list[LabelledField], list[LabelledField]]:
    """The fields that it trained on, and those that it held out for validation."""
    fields = read_fields(labels, with_test=False)
    share = read_recipe(RECIPES / "starter.toml").validation_share
    held_out = hold_out([field.patient for field in fields], share)
    return (
        [field for field in fields if field.patient not in held_out],
        [field for field in fields if field.patient in held_out],
    )


def read(paths: list[Path], validation: bool) -> list[LabelledField]:
    return [f for path in paths for f in (split(path)[1] if validation else read_fields(path))]
