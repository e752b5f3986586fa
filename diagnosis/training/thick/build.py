"""Builds a thick-film bundle: the thin film's stages, with other scenes, samplers and scores."""

from functools import cached_property
from itertools import cycle
from pathlib import Path

import numpy as np
from torch import nn
from tqdm import tqdm

from diagnosis.training.build import Build, Observed
from diagnosis.training.calibrate import Sample
from diagnosis.training.card import TESTS
from diagnosis.training.data.corpus import Corpus
from diagnosis.training.data.scenes import REAL, Scene, source_weights
from diagnosis.training.metrics.evaluation import Report
from diagnosis.training.models.networks import eager_graph
from diagnosis.training.stages import Stages
from diagnosis.training.thick.calibration import calibrate_thick
from diagnosis.training.thick.evaluation import (
    evaluate_thick,
    score_thick_field,
    summarise_thick,
    thick_tables,
)
from diagnosis.training.thick.sampling import ThickCrops, ThickTiles
from diagnosis.training.thick.scenes import drawn_scenes, thick_scenes
from diagnosis.training.thick.seeding import ThickSupplies, crowd_scene, seed_thick_scene
from diagnosis.vision.analysis import INFECTED
from diagnosis.vision.calibration import Calibration
from diagnosis.vision.crops import CELL
from diagnosis.vision.detection import detect
from diagnosis.vision.pipeline import Analyser
from diagnosis.vision.runtime import Graph
from diagnosis.vision.thick_objects import CANDIDATE_SCORE

CARD = Path(__file__).parents[1] / "templates" / "thick_card.md"


class ThickStages(Stages):
    def _tiles(self, model: str, scenes: list[Scene]) -> ThickTiles:
        return ThickTiles(scenes, model, self.recipe.design)

    @cached_property
    def _crops(self) -> ThickCrops:
        return ThickCrops(self._scenes)

    def _favour_mistakes(self, classifier: nn.Module) -> None:
        """The classifier is only ever asked about what the detector finds."""
        graph, scale = eager_graph(self.infected()), self.recipe.design.infected_cells_size / CELL
        real = [scene for scene in self._scenes if scene.kind == REAL]
        self._crops.add_false_alarms(
            [(scene, detect(graph, scene.pixels, scale, CANDIDATE_SCORE)) for scene in real]
        )

    def _make_scenes(self, detector: Graph | None) -> list[Scene]:
        return self._all_scenes

    @cached_property
    def _all_scenes(self) -> list[Scene]:
        rng, recipe = np.random.default_rng(self.seed), self.recipe
        real = [
            scene
            for name, fields in self.corpus.fields.items()
            for scene in thick_scenes(tqdm(fields, name, leave=False, mininterval=2), name)
        ]
        supplies = ThickSupplies.of(real, Corpus(self.corpus.thin_fields).real_scenes())
        makers = [seed_thick_scene] * 3 + [crowd_scene] * bool(supplies.parasites)
        chosen = rng.choice(len(real), recipe.seeded_scenes, p=source_weights(real))
        seeded = [make(rng, real[index], supplies) for make, index in zip(cycle(makers), chosen)]
        return real + drawn_scenes(rng, recipe.composed_scenes) + seeded


class ThickBuild(Build):
    def _make_stages(self) -> Stages:
        return ThickStages(self.recipe, self.train, self.work, self.seed, self.parent)

    def _observe_validation(self, analyser: Analyser) -> Observed:
        return self._observe_sets(analyser)

    def _calibrate(self, analyser: Analyser, observed: Observed) -> Calibration:
        rows = [(field, seen) for each in observed.values() for field, _, seen in each]
        rates = self.recipe.false_alarm_rate, self.recipe.doubt_rate
        return calibrate_thick(Sample.of(rows), len(rows), *rates)

    def _card(self, analyser: Analyser, observed: Observed) -> str:
        recipe, doubt = self.recipe, analyser.bundle.doubt_threshold
        validation = {
            name: summarise_thick(
                score_thick_field(field, analyser.decide(picture, seen), doubt)
                for field, picture, seen in rows
            )
            for name, rows in observed.items()
        }
        tests: dict[str, Report] = {}
        for group, names in recipe.reports.items():
            reports = evaluate_thick(analyser, [self.data / name for name in names])
            tests |= dict(zip([*names, f"{group}, pooled"], reports.values(), strict=False))
        card = CARD.read_text("utf-8").format(
            recipe=recipe,
            seed=self.seed,
            start=f"`{self.parent.name}`, whose terms apply too" if self.parent else "scratch",
            calibration=analyser.bundle.calibration,
            steps=", ".join(f"{name} {each.steps}" for name, each in recipe.schedules.items()),
            sources="\n".join(f"| {s.name} | {s.credit} | {s.terms} |" for s in recipe.sources),
            counts="\n".join(
                f"- {name}: {len(fields)} fields, "
                f"{sum(cell.label == INFECTED for each in fields for cell in each.cells)} parasites"
                for name, fields in self.train.fields.items()
            ),
            validation=thick_tables(validation),
        )
        return card + (TESTS.format(tables=thick_tables(tests)) if tests else "")
