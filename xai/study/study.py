"""A whole study. Each stage keeps its results in the work folder, and runs only when asked for."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from diagnosis.vision.arrays import Array
from xai.corruptions import LEVELS
from xai.study.candidates import Candidate
from xai.study.cells import PATIENT_ADVICE, Cells
from xai.study.comparison import paired_bootstrap, patient_bootstrap, rank_tests
from xai.study.cost import costs, machine
from xai.study.explanations import explanations
from xai.study.findings import choose_classifier, choose_explanation
from xai.study.folds import assign_folds, require_patients
from xai.study.metrics import Figures, cross_validate, over_folds, score, with_ensemble
from xai.study.recipe import Recipe, StudyError
from xai.study.robustness import rightly_called, robustness
from xai.study.work import Work

FORMAT = 1


class Study:
    def __init__(
        self,
        recipe: Recipe,
        cells: Cells,
        test: Cells | None,
        work: Work,
        seed: int = 0,
        say: Callable[[str], None] = print,
    ) -> None:
        self.recipe, self.cells, self.test_cells = recipe, cells, test
        self.work, self.seed, self.say = work, seed, say
        self.fold_of = assign_folds(cells, recipe.folds, seed)
        if test is not None:
            _check_test(cells, test)
        self.candidates = {
            name: Candidate(model, cells, self.fold_of, seed, work)
            for name, model in recipe.models.items()
        }

    def results(self) -> Figures:
        return {
            "format": FORMAT,
            "recipe": self.recipe.model_dump(),
            "seed": self.seed,
            "cells": _describe(self.cells),
            "levels": LEVELS,
            "cost": self.cost,
            "folds": self.folds,
            "robustness": self.robustness,
            "explanations": self.explanations,
            "findings": self.findings,
            "test": self.test,
        }

    @cached_property
    def cost(self) -> Figures:
        models = {}
        for name, model in self.recipe.models.items():
            self.say(f"{name}: cost")
            models[name] = costs(model, self.recipe.samples.timed_runs, self.work)
        return {"machine": machine(), "models": models}

    @cached_property
    def folds(self) -> Figures:
        infected, patients, alpha = self.cells.infected, self.cells.patients, self.recipe.alpha
        margins = with_ensemble(self._margins)
        scored = {name: ~np.isnan(row) for name, row in margins.items()}
        common = np.logical_and.reduce(list(scored.values()))
        own_cells, same_cells = {}, {}
        for name, row in margins.items():
            own_cells[name] = cross_validate(infected, row, self.fold_of, scored[name])
            same_cells[name] = cross_validate(infected, row, self.fold_of, common)
        accuracies = {name: same_cells[name]["accuracy"]["folds"] for name in self.candidates}
        return {
            "own_cells": own_cells,
            "same_cells": same_cells,
            "ranks": rank_tests(accuracies, alpha),
            "bootstrap": paired_bootstrap(infected, margins, patients, alpha, self.seed),
        }

    @cached_property
    def robustness(self) -> Figures | None:
        right, per_class = self._right, self.recipe.samples.corrupted_per_class
        self.say("All models: robustness")
        return robustness(self.candidates, self.cells.infected, right, per_class)

    @cached_property
    def explanations(self) -> Figures:
        infected = self._right[self.cells.infected[self._right]]
        models = {}
        for name, candidate in self.candidates.items():
            sample = infected[: candidate.model.explain]
            # One cell would have no interval.
            if len(sample) > 1:
                self.say(f"{name}: explanations")
                models[name] = explanations(candidate, sample, self.recipe.samples)
        return models

    @cached_property
    def findings(self) -> Figures:
        flops = {name: rows[0]["flops"] for name, rows in self.cost["models"].items()}
        return {
            "classifier": choose_classifier(flops, self.folds["bootstrap"]),
            "explanation": {
                name: choose_explanation(each["methods"])
                for name, each in self.explanations.items()
            },
        }

    @cached_property
    def test(self) -> Figures | None:
        """Each fold's network alone, and their logits averaged."""
        if (test := self.test_cells) is None:
            return None
        self.say("All models: test cells")
        margins = {name: each.test_margins(test) for name, each in self.candidates.items()}
        models = {}
        for name, rows in with_ensemble(margins).items():
            right = (rows.mean(0) > 0) == test.infected
            models[name] = {
                "alone": over_folds([score(test.infected, row) for row in rows]),
                "together": score(test.infected, rows.mean(0)),
                "accuracy_interval": patient_bootstrap(right, test.patients, self.seed)["interval"],
            }
        return {"cells": _describe(test), "models": models}

    @cached_property
    def _margins(self) -> dict[str, Array]:
        margins = {}
        for name, candidate in self.candidates.items():
            self.say(f"{name}: folds")
            margins[name] = candidate.held_out_margins()
        return margins

    @cached_property
    def _right(self) -> Array:
        return rightly_called(self.cells.infected, self._margins, self.seed)


def _check_test(cells: Cells, test: Cells) -> None:
    require_patients(test, 2, "a test set")
    if shared := sorted(set(cells.patients) & set(test.patients)):
        raise StudyError(
            f"Patients are in both the study's cells and the test cells: {len(shared)}, "
            f"such as {shared[0]}. If they are different people, {PATIENT_ADVICE}"
        )


def _describe(cells: Cells) -> Figures:
    return {
        "count": len(cells),
        "infected": int(cells.infected.sum()),
        "patients": len(set(cells.patients)),
        "skipped": cells.skipped,
    }
