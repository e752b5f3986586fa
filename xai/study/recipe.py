"""A study's recipe is a TOML file that names the models, their training and the sample sizes."""

import tomllib
from pathlib import Path
from typing import Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from xai.corruptions import PAPER_CELL_WIDTH
from xai.faithfulness import PATCHES

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.toml"))}
ENSEMBLE = "Ensemble"
STAGES = ("cost", "folds", "robustness", "explanations")


class StudyError(ValueError):
    """The study cannot go on, and the message says why."""


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Training(Table):
    # Batch normalisation needs two cells.
    batch: int = Field(ge=2)
    learning_rate: PositiveFloat
    steps: PositiveInt | None = None
    epochs: PositiveInt | None = None
    # Epochs without a gain on patients set aside from the training folds.
    patience: PositiveInt | None = None

    @model_validator(mode="after")
    def has_one_length(self) -> Self:
        if bool(self.steps) == bool(self.epochs) or (self.patience and self.steps):
            raise ValueError("give either steps, or epochs with or without patience")
        return self


class Model(Table):
    # A CNN or a plain ViT, by its name in timm.
    backbone: str
    pretrained: bool = True
    # The input, in pixels.
    side: int = Field(default=PAPER_CELL_WIDTH, ge=32, le=PAPER_CELL_WIDTH)
    # Without it the backbone is frozen, and only the last layer is fitted.
    training: Training | None = None
    # How many cells to use. Without it, all.
    subset: PositiveInt | None = None
    # bfloat16, which is slow on a processor that lacks it.
    mixed_precision: bool = False
    # How many cells get the four explanations.
    explain: NonNegativeInt = 100


class Samples(Table):
    """The defaults are the paper's, where it gives one."""

    timed_runs: int = Field(default=500, ge=2)
    corrupted_per_class: PositiveInt = 50
    curve_steps: int = Field(default=PATCHES, ge=1, le=PATCHES)
    # Passes through the network for one map. Score-CAM tries every channel unless told.
    integration_steps: int = Field(default=50, ge=2)
    shap_samples: PositiveInt = 200
    score_cam_channels: PositiveInt | None = None


class Recipe(Table):
    name: str
    folds: int = Field(default=5, ge=2)
    # A cell is stretched to this square, and its middle 224 px are kept.
    resize: int = Field(default=PAPER_CELL_WIDTH, ge=PAPER_CELL_WIDTH, le=2 * PAPER_CELL_WIDTH)
    alpha: float = Field(default=0.01, gt=0, lt=1)
    samples: Samples = Samples()
    models: dict[str, Model] = Field(min_length=1)

    @model_validator(mode="after")
    def leaves_the_ensemble_its_name(self) -> Self:
        if ENSEMBLE in self.models:
            raise ValueError(f"no model may be named {ENSEMBLE}")
        return self


def read_recipe(preset_or_file: str) -> Recipe:
    path = PRESETS.get(preset_or_file, Path(preset_or_file))
    if not path.is_file():
        raise StudyError(f"{path} is neither a file nor a preset ({', '.join(PRESETS)}).")
    try:
        return Recipe.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc'])) or 'recipe'}: {fault['msg']}"
            for fault in error.errors()
        ]
        raise StudyError(f"{path}: {'; '.join(faults)}") from error
    except ValueError as error:
        raise StudyError(f"{path} is not TOML in UTF-8: {error}") from error
