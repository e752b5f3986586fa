"""A recipe is a TOML file that names a bundle's data, models and schedules."""

import tomllib
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from diagnosis.training.schedule import Schedule
from diagnosis.vision.analysis import THICK, THIN
from diagnosis.vision.bundle import Bundle, Design

RECIPES = Path(__file__).parent / "recipes"
STAGES = ("cells", "infected", "classifier", "hard_cases")
PARASITE_DETECTOR_SIZES = {THIN: 32, THICK: 44}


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
    # For a thick-film bundle: thin films, whose mature parasites are carried into its fields.
    thin_fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class Recipe:
    name: str
    detector: str
    backbone: str
    pretrained: bool
    validation_share: float
    composed_scenes: int
    # The thresholds are set where this share of uninfected validation cells passes them. For
    # a thick film, these are numbers of specks in a field.
    false_alarm_rate: float
    doubt_rate: float
    sources: tuple[Source, ...]
    schedules: dict[str, Schedule]
    # Groups of test sets, measured for the card once everything else is fixed.
    reports: dict[str, list[str]] = field(default_factory=dict)
    # Copies of real fields, with parasites and look-alikes from every source put in.
    seeded_scenes: int = 400
    # Anything more that the model card should say about how the bundle was made.
    note: str = ""
    # The schedules for a run that goes on from a parent bundle, if they differ.
    fine_tuning: dict[str, Schedule] = field(default_factory=dict)
    film: str = THIN
    # Held out in place of `validation_share`.
    validation_patients: tuple[str, ...] = ()

    @property
    def design(self) -> Design:
        shown = PARASITE_DETECTOR_SIZES[self.film]
        return Design(
            self.detector,
            self.backbone,
            24,
            shown,
            names_stages=True,
            film=self.film,
            corrects_grain=self.film == THIN,
        )

    def without(self, name: str) -> "Recipe":
        """The recipe less the source that lists the set `name`, to measure a lab left out."""
        kept = tuple(each for each in self.sources if name not in (*each.fields, *each.cells))
        if len(kept) == len(self.sources):
            raise RecipeError(f"No source of the recipe lists {name}.")
        return replace(self, sources=kept)

    def skipping(self, stages: list[str]) -> "Recipe":
        """The recipe with no steps for these stages, so that they leave their model as it is."""
        schedules, fine_tuning = (
            {
                name: replace(each, steps=0) if name in stages else each
                for name, each in table.items()
            }
            for table in (self.schedules, self.fine_tuning)
        )
        return replace(self, schedules=schedules, fine_tuning=fine_tuning)

    def for_parent(self, parent: Bundle) -> "Recipe":
        networks = attrgetter("detector", "backbone", "names_stages")
        if networks(parent.design) != networks(self.design):
            raise RecipeError(f"{parent.name} has other networks than this recipe names.")
        return replace(self, schedules=self.schedules | self.fine_tuning, fine_tuning={})


def read_recipe(path: Path) -> Recipe:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        sources = tuple(Source(**source) for source in table.pop("sources"))
        schedules, fine_tuning = table.pop("schedules"), table.pop("fine_tuning", None)
        if table.get("film", THIN) not in (THIN, THICK):
            raise ValueError(f"film must be {THIN} or {THICK}.")
        return Recipe(
            **table,
            sources=sources,
            schedules=_schedules(schedules),
            fine_tuning=_schedules(fine_tuning) if fine_tuning else {},
        )
    except KeyError as error:
        raise RecipeError(f"{path}: {error} is missing.") from error
    except (OSError, ValueError, TypeError) as error:
        raise RecipeError(f"{path}: {error}") from error


def _schedules(table: dict[str, Any]) -> dict[str, Schedule]:
    return {stage: Schedule(**table[stage]) for stage in STAGES}
