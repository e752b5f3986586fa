"""Trains a recipe's three models, one resumable stage at a time."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_model, save_file
from torch import nn
from tqdm import tqdm

from diagnosis.training.data.corpus import Corpus, training_scenes
from diagnosis.training.data.model_boxes import CellBoxer
from diagnosis.training.data.scenes import NEGATIVE, REAL, UNBOXED, Scene
from diagnosis.training.loop import Batch, fit
from diagnosis.training.models.classifier import Classifier
from diagnosis.training.models.networks import (
    Detector,
    classifier_loss,
    detector_loss,
    eager_graph,
    split_answers,
)
from diagnosis.training.recipe import STAGES, Recipe
from diagnosis.training.sampling.crop_pools import CropSampler
from diagnosis.training.sampling.tiles import ALL_CELLS, INFECTED_CELLS, TileSampler
from diagnosis.vision.analysis import CLASSES, INFECTED, UNINFECTED
from diagnosis.vision.bundle import Bundle
from diagnosis.vision.prefilter import stain
from diagnosis.vision.runtime import Graph, load_graphs

# How many times likelier a sure mistake is to be drawn than a cell that gave no trouble.
HARD_NEGATIVE_WEIGHT = 45
HARD_POSITIVE_WEIGHT = 2
# A cell that the model finds likelier than this to be infected is left out, as a parasite that
# nobody marked. The microscope sets have many of these, so their limit is lower.
UNMARKED_CHANCE, UNMARKED_CHANCE_IN_REAL = 0.97, 0.7
# Not 0, since a small pool may hold nothing else.
UNMARKED_WEIGHT = 0.01
# In optical density, over the cell's body.
LEAST_SCORED_SPOT = 0.18


class Stages:
    """Each method gives its stage's model, training only what `work` does not hold yet."""

    def __init__(
        self, recipe: Recipe, corpus: Corpus, work: Path, seed: int, parent: Bundle | None = None
    ) -> None:
        self.recipe, self.corpus, self.work, self.seed = recipe, corpus, work, seed
        self.parent = parent

    def cells(self) -> nn.Module:
        torch.manual_seed(self.seed)
        model = Detector(self.recipe.detector)
        if not self._restore("cells", model):
            self._inherit("cells", model)
            # With no parent there is no detector yet to box the sets that need one.
            boxed = self.parent or not self.corpus.needs_boxer()
            scenes = self._scenes if boxed else self._make_scenes(None)
            sampler = self._tiles("cells", scenes)
            self._train("cells", model, sampler, detector_loss)
        return model

    def infected(self) -> nn.Module:
        model: nn.Module = Detector(self.recipe.detector)
        if not self._restore("infected", model):
            if not self._inherit("infected", model):
                model = self.cells()
            sampler = self._tiles("infected", self._scenes)
            self._train("infected", model, sampler, detector_loss)
        return model

    def classifier(self) -> nn.Module:
        model: nn.Module = Classifier(self.recipe.design)
        if not self._restore("classifier", model):
            sampler = self._crops
            if not self._inherit("classifier", model):
                torch.manual_seed(self.seed)
                model = Classifier(self.recipe.design, self.recipe.pretrained)
            self._train("classifier", model, sampler, classifier_loss)
        return model

    def hard_cases(self) -> nn.Module:
        """Goes on training the classifier, drawing more often the cells that it got wrong."""
        model: nn.Module = Classifier(self.recipe.design)
        if not self._restore("hard_cases", model):
            model = self.classifier()
            self._favour_mistakes(model)
            self._train("hard_cases", model, self._crops, classifier_loss)
        return model

    def _favour_mistakes(self, classifier: nn.Module) -> None:
        favour_mistakes(classifier, self._crops)

    @cached_property
    def _scenes(self) -> list[Scene]:
        if self.parent:
            return self._make_scenes(load_graphs(self.parent, torch.get_num_threads()).cells)
        return self._make_scenes(eager_graph(self.cells()) if self.corpus.needs_boxer() else None)

    def _make_scenes(self, detector: Graph | None) -> list[Scene]:
        boxer = CellBoxer(detector, self.recipe.design) if detector else None
        return training_scenes(self.corpus, self.recipe, self.seed, boxer)

    def _tiles(self, model: str, scenes: list[Scene]) -> Callable[[np.random.Generator, int], Any]:
        design = self.recipe.design
        if model == "cells":
            return TileSampler(scenes, ALL_CELLS, design.all_cells_size)
        return TileSampler(scenes, INFECTED_CELLS, design.infected_cells_size)

    @cached_property
    def _crops(self) -> CropSampler:
        infected = np.array([cell.infected for cell in self.corpus.cells], bool)
        return CropSampler(self._scenes, self.corpus.single_crops(), infected)

    def _inherit(self, name: str, model: nn.Module) -> bool:
        """Load the parent's weights, if there is a parent."""
        if self.parent:
            load_model(model, self.parent.folder / f"{name}.safetensors")
        return self.parent is not None

    def _restore(self, stage: str, model: nn.Module) -> bool:
        path = self.work / f"{stage}.safetensors"
        if path.exists():
            load_model(model.eval(), path)
        return path.exists()

    def _train(
        self,
        stage: str,
        model: nn.Module,
        draw_batch: Callable[[np.random.Generator, int], Batch],
        objective: Callable[[nn.Module, Batch], torch.Tensor],
    ) -> None:
        checkpoint = self.work / f"{stage}.checkpoint"
        schedule = self.recipe.schedules[stage]
        seed = self.seed * len(STAGES) + STAGES.index(stage)
        fit(model, draw_batch, objective, schedule, seed=seed, checkpoint=checkpoint)
        partial = checkpoint.with_suffix(".partial")
        save_file({name: value.contiguous() for name, value in model.state_dict().items()}, partial)
        partial.replace(checkpoint.with_suffix(".safetensors"))


@torch.inference_mode()
def favour_mistakes(model: nn.Module, sampler: CropSampler) -> None:
    """Hard example mining: weigh each object by how wrong the model is about it."""
    # What a labeller left unboxed and looks infected often is, so it is not drawn more.
    pools = [pool for pool in sampler.pools if (pool.kind, pool.label) != (REAL, UNBOXED)]
    for pool in tqdm(pools, "finding hard cases", leave=False):
        crops = pool.crops()
        # Scoring the healthy cells that have no spot at all would take most of the time.
        scored = (stain(crops)[0] > LEAST_SCORED_SPOT) | (pool.label != UNINFECTED)
        infected = np.zeros(len(crops))
        if scored.any():
            logits = torch.from_numpy(eager_graph(model)(crops[scored]))
            infected[scored] = split_answers(logits)[0].softmax(1)[:, CLASSES.index(INFECTED)]
        if pool.label == INFECTED:
            weights = 1 + HARD_POSITIVE_WEIGHT * (1 - infected)
        else:
            weights = 1 + HARD_NEGATIVE_WEIGHT * np.minimum(4 * infected, 1) + 2 * scored
            limit = {REAL: UNMARKED_CHANCE_IN_REAL, NEGATIVE: 1}.get(pool.kind, UNMARKED_CHANCE)
            weights[infected > limit] = UNMARKED_WEIGHT
        pool.weights = pool.weights * weights / (pool.weights * weights).sum()
