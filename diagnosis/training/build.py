"""Builds a sealed bundle from a recipe: train, export, calibrate, measure."""

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from diagnosis.training.calibrate import (
    Sample,
    as_field,
    calibrate_fields,
    calibrate_single_cells,
    calibrate_suggestions,
)
from diagnosis.training.card import write_card
from diagnosis.training.data.corpus import composed_scenes, read_corpus
from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.metrics.evaluation import (
    Report,
    evaluate,
    score_field,
    single_cell_probabilities,
    summarise_fields,
    summarise_set,
    summarise_single_cells,
)
from diagnosis.training.models.export import export_model
from diagnosis.training.recipe import Recipe, RecipeError
from diagnosis.training.slide_rule import calibrate_slides
from diagnosis.training.stages import Stages
from diagnosis.training.synthesis.sprites import gather_supplies
from diagnosis.vision.bundle import CARD, Bundle
from diagnosis.vision.calibration import Calibration
from diagnosis.vision.images import Picture
from diagnosis.vision.pipeline import Analyser, Observation

COMPOSED = "composed fields"
# Each validation set's fields, with what the models saw in them.
Observed = dict[str, list[tuple[LabelledField, Picture, Observation]]]


class Build:
    """One training run. It keeps checkpoints in `work`, and goes on from them if run again."""

    def __init__(
        self, recipe: Recipe, data: Path, work: Path, seed: int, parent: Bundle | None = None
    ) -> None:
        """With a `parent`, its models are fine-tuned. Otherwise training starts from nothing."""
        if parent:
            recipe = recipe.for_parent(parent)
        self.recipe, self.data, self.work, self.seed, self.parent = recipe, data, work, seed, parent
        self.train, self.validation = read_corpus(recipe, data)
        self._claim_work_folder()
        self.stages = self._make_stages()

    def finish(self, out: Path) -> Bundle:
        recipe, stages = self.recipe, self.stages
        models = {
            "cells": stages.cells(),
            "infected": stages.infected(),
            "classifier": stages.hard_cases(),
        }
        draft = self.work / "draft"
        draft.mkdir(exist_ok=True)
        for name, model in models.items():
            export_model(model, draft, name)
        (draft / CARD).touch()
        analyser = Analyser(Bundle.seal(draft, recipe.name, recipe.design, Calibration()))

        observed = self._observe_validation(analyser)
        calibration = self._calibrate(analyser, observed)
        analyser.bundle = replace(analyser.bundle, calibration=calibration)
        real = (row for name, rows in observed.items() if name != COMPOSED for row in rows)
        analysed = [(field, analyser.decide(picture, seen)) for field, picture, seen in real]
        calibration = calibrate_slides(calibration, analysed)
        (draft / CARD).write_text(self._card(analyser, observed), "utf-8")
        Bundle.seal(draft, recipe.name, recipe.design, calibration)
        # Copied without the owner-only mode that safetensors gives its files.
        shutil.copytree(draft, out, copy_function=shutil.copyfile, dirs_exist_ok=True)
        return Bundle.open(out)

    def _make_stages(self) -> Stages:
        return Stages(self.recipe, self.train, self.work, self.seed, self.parent)

    def _card(self, analyser: Analyser, observed: Observed) -> str:
        recipe, calibration = self.recipe, analyser.bundle.calibration
        validation, tests = self._validate(analyser, observed), self._test(analyser)
        sides = self.train, self.validation
        return write_card(recipe, self.seed, self.parent, sides, calibration, validation, tests)

    def _observe_sets(self, analyser: Analyser) -> Observed:
        return {
            name: [(field, *analyser.observe_file(field.image.read_bytes())) for field in fields]
            for name, fields in self.validation.sets().items()
        }

    def _observe_validation(self, analyser: Analyser) -> Observed:
        observed = self._observe_sets(analyser)
        rng, donors = np.random.default_rng([self.seed, 1]), self.validation.donors()
        supplies = gather_supplies(self.validation.real_scenes(), donors, [])
        scenes = composed_scenes(rng, supplies, donors, max(self.recipe.composed_scenes // 8, 2))
        if scenes:
            pairs = map(as_field, scenes)
            observed[COMPOSED] = [(field, each, analyser.observe(each)) for field, each in pairs]
        return observed

    def _calibrate(self, analyser: Analyser, observed: Observed) -> Calibration:
        """Each source counts as one lab, however many sets it has."""
        sources = self.recipe.sources
        labs = {
            name: source.name for source in sources for name in (*source.fields, *source.photos)
        }
        by_lab: dict[str, list[tuple[LabelledField, Observation]]] = {}
        for name, rows in observed.items():
            by_lab.setdefault(labs.get(name, name), []).extend((row[0], row[2]) for row in rows)
        samples = {lab: Sample.of(rows) for lab, rows in by_lab.items()}
        rates = self.recipe.false_alarm_rate, self.recipe.doubt_rate
        calibration = calibrate_suggestions(
            calibrate_fields(list(samples.values()), *rates),
            [sample for lab, sample in samples.items() if lab != COMPOSED],
        )
        cells = self.validation.cells
        truth = np.array([cell.infected for cell in cells])
        if not 0 < truth.sum() < len(truth):
            return calibration
        return calibrate_single_cells(
            calibration, single_cell_probabilities(analyser, cells), truth
        )

    def _validate(self, analyser: Analyser, observed: Observed) -> dict[str, Report]:
        reports, doubt = {}, analyser.bundle.doubt_threshold
        for name, rows in observed.items():
            scores = [
                score_field(field, analyser.decide(picture, seen), doubt)
                for field, picture, seen in rows
            ]
            reports[name] = summarise_fields(scores) if name == COMPOSED else summarise_set(scores)
        if self.validation.cells:
            reports["single cells"] = summarise_single_cells(analyser, self.validation.cells)
        return reports

    def _test(self, analyser: Analyser) -> dict[str, Report]:
        tests: dict[str, Report] = {}
        for group, names in self.recipe.reports.items():
            reports = evaluate(analyser, [self.data / name for name in names])
            tests |= dict(zip([*names, f"{group}, pooled"], reports.values(), strict=False))
        return tests

    def _claim_work_folder(self) -> None:
        """Refuse checkpoints from another recipe, which the card would misdescribe."""
        trained_by = replace(self.recipe, false_alarm_rate=0, doubt_rate=0, reports={}, note="")
        start = {"seed": self.seed, "parent": self.parent and self.parent.name}
        plan = json.dumps(start | asdict(trained_by), indent=2)
        path = self.work / "plan.json"
        self.work.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.write_text(plan)
        elif path.read_text() != plan:
            raise RecipeError(f"{self.work} holds a run with another recipe, parent or seed.")
