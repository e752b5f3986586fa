"""From a recipe to a sealed bundle: train, export, calibrate, measure."""

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from diagnosis.training.calibrate import (
    as_field,
    calibrate_fields,
    calibrate_single_cells,
    calibrate_suggestions,
    observe_fields,
)
from diagnosis.training.card import write_card
from diagnosis.training.data.corpus import Corpus, composed_scenes, read_corpus
from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.metrics.evaluation import (
    Report,
    evaluate,
    score_field,
    score_fields,
    single_cell_probabilities,
    summarise_fields,
    summarise_set,
    summarise_single_cells,
)
from diagnosis.training.models.export import export_model
from diagnosis.training.recipe import Recipe, RecipeError
from diagnosis.training.stages import Stages
from diagnosis.vision.bundle import CARD, Bundle
from diagnosis.vision.calibration import Calibration
from diagnosis.vision.images import Picture, decode
from diagnosis.vision.pipeline import Analyser

Composed = list[tuple[LabelledField, Picture]]


class Build:
    """Holds its checkpoints in `work`. Run again with the same recipe and seed, it goes on."""

    def __init__(self, recipe: Recipe, data: Path, work: Path, seed: int) -> None:
        self.recipe, self.data, self.work, self.seed = recipe, data, work, seed
        self.train, self.validation = read_corpus(recipe, data)
        self._claim_work_folder()
        self.stages = Stages(recipe, self.train, work, seed)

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

        composed = self._composed_validation()
        calibration = _calibrate(analyser, recipe, self.validation, composed)
        analyser.bundle = replace(analyser.bundle, calibration=calibration)
        tests: dict[str, Report] = {}
        for group, names in recipe.reports.items():
            reports = evaluate(analyser, [self.data / name for name in names])
            labels = [*names, f"{group}, pooled"]
            tests |= dict(zip(labels, reports.values(), strict=False))
        validation = _validate(analyser, self.validation, composed)
        sides = self.train, self.validation
        card = write_card(recipe, self.seed, sides, calibration, validation, tests)
        (draft / CARD).write_text(card, "utf-8")
        Bundle.seal(draft, recipe.name, recipe.design, calibration)
        # Copied without the owner-only mode that safetensors gives its files.
        shutil.copytree(draft, out, copy_function=shutil.copyfile, dirs_exist_ok=True)
        return Bundle.open(out)

    def _composed_validation(self) -> Composed:
        rng = np.random.default_rng([self.seed, 1])
        real, donors = self.validation.real_scenes(), self.validation.donors()
        count = max(self.recipe.composed_scenes // 8, 2)
        return [as_field(scene) for scene in composed_scenes(rng, real, donors, count)]

    def _claim_work_folder(self) -> None:
        """Checkpoints from another recipe would give a bundle that its card misdescribes."""
        trained_by = replace(self.recipe, false_alarm_rate=0, doubt_rate=0, reports={})
        plan = json.dumps({"seed": self.seed, **asdict(trained_by)}, indent=2)
        path = self.work / "plan.json"
        self.work.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.write_text(plan)
        elif path.read_text() != plan:
            raise RecipeError(f"{self.work} holds a run with another recipe or seed.")


def _calibrate(
    analyser: Analyser, recipe: Recipe, corpus: Corpus, composed: Composed
) -> Calibration:
    fields = [field for each in corpus.fields.values() for field in each]
    fields += [photo for photo, _ in corpus.photos]
    pictures = ((field, decode(field.image.read_bytes())) for field in fields)
    real = [observe_fields(analyser, pictures)] if fields else []
    made_up = [observe_fields(analyser, composed)] if composed else []
    calibration = calibrate_fields(made_up + real, recipe.false_alarm_rate, recipe.doubt_rate)
    calibration = calibrate_suggestions(calibration, real)
    truth = np.array([cell.infected for cell in corpus.cells])
    if not 0 < truth.sum() < len(truth):
        return calibration
    return calibrate_single_cells(
        calibration, single_cell_probabilities(analyser, corpus.cells), truth
    )


def _validate(analyser: Analyser, corpus: Corpus, composed: Composed) -> dict[str, Report]:
    reports = {
        name: summarise_set(score_fields(analyser, fields))
        for name, fields in corpus.fields.items()
    }
    if composed:
        doubt = analyser.bundle.doubt_threshold
        reports["composed fields"] = summarise_fields(
            [score_field(field, analyser.analyse(picture), doubt) for field, picture in composed]
        )
    if corpus.cells:
        reports["single cells"] = summarise_single_cells(analyser, corpus.cells)
    return reports
