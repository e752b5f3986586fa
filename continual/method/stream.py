"""Learns a stream of sites one after another, and measures every site after each."""

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, astuple, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from continual.method import candidates, selection, transfer
from continual.method.confusion import METRICS, ConfusionCounts
from continual.method.scenes import as_scenes
from continual.method.scoring import score
from continual.method.site_folders import SiteFolder, read_site
from continual.method.strategies import STRATEGIES, Plan
from continual.method.update import update
from diagnosis.training.data.corpus import Corpus
from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.metrics.evaluation import boxes_of
from diagnosis.training.recipe import Recipe, RecipeError
from diagnosis.training.stages import Stages
from diagnosis.vision.analysis import INFECTED
from diagnosis.vision.bundle import Bundle
from diagnosis.vision.calibration import Calibration
from diagnosis.vision.pipeline import Analyser

Kept = TypeVar("Kept")
# So that no site outweighs the others in calibration, which is redone after every update.
MOST_VALIDATION_FIELDS = 20
# The paper's models work at about this rate, so sensitivities can be compared.
FALSE_ALARM_RATE = 0.008
CARD = "# A step in a stream of sites\n\nMade to be measured, not to be served.\n"


class Stream:
    """Keeps every finished step in `work`, so that it goes on from there when run again."""

    def __init__(self, folders: list[Path], recipe: Recipe, plan: Plan, work: Path) -> None:
        self.recipe, self.plan, self.work = recipe, plan, work
        self.sites = [read_site(folder, work / "composed") for folder in folders]
        self._scenes = lru_cache(maxsize=3 * len(folders))(as_scenes)
        inputs = {"sites": list(map(str, folders)), "first": asdict(recipe), "plan": asdict(plan)}
        text = json.dumps(inputs)
        if _kept(work / "inputs.json", lambda: text) != text:
            raise RecipeError(f"{work} holds a stream with other sites or options.")

    def run(self, strategy: str, fold: int) -> dict[str, Any]:
        plan = replace(self.plan, strategy=strategy, seed=self.plan.seed + fold)
        # The first model is shared by all folds, so its site keeps the split that it learnt from.
        splits = [site.split(fold if index else 0) for index, site in enumerate(self.sites)]
        bundles, replayed = [self.first], list[list[LabelledField]]()
        for index in range(1, len(self.sites)):
            if not STRATEGIES[strategy].trains:
                bundles.append(self.first)
                continue
            folder = self.work / f"{strategy}-{fold}" / f"after-{index + 1}"
            # Confidence comes from the model that had not met the site yet, as it does in a lab.
            scorer = bundles[max(index - 2, 0)]
            replayed.append(self._buffer(folder, plan, scorer, splits[index - 1][0]))
            validation = [_thinned(held_out) for _, held_out in splits[: index + 1]]
            bundles.append(
                candidates.sealed(folder)
                or self._learn(folder, plan, bundles[-1], splits[index][0], replayed, validation)
            )
        return self._summarise(strategy, fold, bundles)

    @cached_property
    def first(self) -> Bundle:
        """Trained from nothing on the first site alone."""
        if bundle := candidates.sealed(self.work / "after-1"):
            return bundle
        train, validation = self.sites[0].split(0)
        work = self.work / "first"
        work.mkdir(exist_ok=True)
        stages = Stages(self.recipe, Corpus({"first": train}), work, self.plan.seed)
        return candidates.seal(
            {"cells": stages.cells(), "infected": stages.infected()}
            | {"classifier": stages.classifier()},
            self.work / "after-1",
            "stream",
            self.recipe.design,
            card=CARD,
            calibration=Calibration(),
            validation=[_thinned(validation)],
            false_alarm_rate=FALSE_ALARM_RATE,
        )

    def _learn(
        self,
        folder: Path,
        plan: Plan,
        parent: Bundle,
        new: list[LabelledField],
        replayed: list[list[LabelledField]],
        validation: list[list[LabelledField]],
    ) -> Bundle:
        checkpoints = folder.with_suffix(".work")
        bundle = candidates.seal(
            update(parent, new, replayed, plan, checkpoints, prepare=self._scenes),
            folder,
            "stream",
            parent.design,
            card=CARD,
            calibration=parent.calibration,
            validation=validation,
            false_alarm_rate=FALSE_ALARM_RATE,
        )
        shutil.rmtree(checkpoints)
        return bundle

    def _buffer(
        self, folder: Path, plan: Plan, scorer: Bundle, fields: list[LabelledField]
    ) -> list[LabelledField]:
        select, analyser = STRATEGIES[plan.strategy].select, Analyser(scorer)

        def describe(key: int, field: LabelledField) -> selection.Example:
            parasites = boxes_of(field, INFECTED).tolist()
            if select is not selection.least_confident:  # The others need no analysis.
                return selection.Example(key, bool(parasites), None)
            cells = analyser.analyse_file(field.image.read_bytes()).cells
            return selection.describe(
                key, parasites, cells, scorer.threshold, scorer.doubt_threshold
            )

        def choose() -> list[int]:
            examples = [describe(key, field) for key, field in enumerate(fields)]
            return list(select(examples, selection.BufferRule(), plan.seed))

        return [fields[key] for key in _kept(folder.with_suffix(".replayed.json"), choose)]

    def _measure(self, bundle: Bundle) -> list[ConfusionCounts]:
        analyser = Analyser(bundle)

        def test(site: SiteFolder) -> tuple[int, ...]:
            return astuple(sum((score(analyser, field) for field in site.test), ConfusionCounts()))

        path = self.work / "scores" / f"{bundle.name}.json"
        return [
            ConfusionCounts.load(counts)
            for counts in _kept(path, lambda: list(map(test, self.sites)))
        ]

    def _summarise(self, strategy: str, fold: int, bundles: list[Bundle]) -> dict[str, Any]:
        rows = [self._measure(bundle) for bundle in bundles]
        untrained = candidates.with_random_weights(self.work / "random", self.recipe.design)
        by_chance, metrics = self._measure(untrained), {}
        for metric in METRICS:
            matrix = [[confusion.rate(metric).value for confusion in row] for row in rows]
            random = [confusion.rate(metric).value for confusion in by_chance]
            metrics[metric] = {
                "matrix": matrix,
                "random": random,
                **transfer.summarise(matrix, range(len(rows)), random),
                "totals": [confusion.rate(metric).total for confusion in rows[-1]],
            }
        sites = [site.name for site in self.sites]
        return {"strategy": strategy, "fold": fold, "sites": sites, "metrics": metrics}


def write_json(path: Path, value: Any) -> None:
    """The file is whole, or as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(json.dumps(value, indent=1) + "\n")
    partial.replace(path)


def _thinned(fields: list[LabelledField]) -> list[LabelledField]:
    count = min(len(fields), MOST_VALIDATION_FIELDS)
    return [fields[place * len(fields) // count] for place in range(count)]


def _kept(path: Path, compute: Callable[[], Kept]) -> Kept:
    if not path.exists():
        write_json(path, compute())
    kept: Kept = json.loads(path.read_text())
    return kept
