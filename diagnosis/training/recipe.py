"""A recipe is a TOML file that names a bundle's data, models and schedules."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from diagnosis.training.schedule import Schedule
from diagnosis.vision.bundle import Design

STAGES = ("cells", "infected", "classifier", "hard_cases")


class RecipeError(ValueError):
    pass


@dataclass(frozen=True)
class Source:
    """Paths are relative to the data folder. The credit and terms go into the model card."""

    name: str
    credit: str
    terms: str
    fields: tuple[str, ...] = ()
    cells: tuple[str, ...] = ()
    photos: tuple[str, ...] = ()


@dataclass(frozen=True)
class Recipe:
    name: str
    detector: str
    backbone: str
    pretrained: bool
    validation_share: float
    composed_scenes: int
    # The thresholds are set where this share of uninfected validation cells passes them.
    false_alarm_rate: float
    doubt_rate: float
    sources: tuple[Source, ...]
    schedules: dict[str, Schedule]
    # Groups of test sets, measured for the card once everything else is fixed.
    reports: dict[str, list[str]] = field(default_factory=dict)

    @property
    def design(self) -> Design:
        return Design(self.detector, self.backbone, names_stages=True)


def read_recipe(path: Path) -> Recipe:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        sources = tuple(Source(**source) for source in table.pop("sources"))
        schedules = table.pop("schedules")
        return Recipe(
            **table,
            sources=sources,
            schedules={stage: Schedule(**schedules[stage]) for stage in STAGES},
        )
    except KeyError as error:
        raise RecipeError(f"{path}: {error} is missing.") from error
    except (OSError, ValueError, TypeError) as error:
        raise RecipeError(f"{path}: {error}") from error
