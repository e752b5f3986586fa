"""One of the recipe's models, with a trained network for each fold."""

from functools import cached_property, partial

import numpy as np
from safetensors.torch import load_model, save_model
from torch import nn

from diagnosis.vision.arrays import Array, Pixels
from xai.study.cells import Cells
from xai.study.folds import subset
from xai.study.networks import DEVICE, Network, starting_network
from xai.study.recipe import Model
from xai.study.training import fine_tune, fit_last_layer
from xai.study.work import Work, whole

# A frozen backbone's features are saved after this many cells.
FEATURES_AT_ONCE = 512


class Candidate:
    def __init__(self, model: Model, cells: Cells, fold_of: Array, seed: int, work: Work) -> None:
        self.model, self.cells, self.fold_of, self.seed = model, cells, fold_of, seed
        self.folds = range(fold_of.max() + 1)
        self.used = subset(fold_of, cells.infected, model.subset, seed)
        self.shared = work
        self.work = work.part(
            "model",
            model.model_dump(exclude={"explain"}),
            cells.fingerprint,
            fold_of.tolist(),
            seed,
        )

    def network(self, fold: int) -> Network:
        """The network that never saw this fold. It is one object, so ask again for each use."""
        path = self.work.folder / f"fold{fold}.safetensors"
        if not path.exists():
            trained = self._trained_part(self._train(fold))
            with whole(path) as unfinished:
                save_model(trained, str(unfinished))
            for ending in (".pt", ".best"):
                path.with_suffix(ending).unlink(missing_ok=True)
        load_model(self._trained_part(self._network), path)
        return self._network.to(DEVICE)

    def held_out_margins(self) -> Array:
        """Each cell's log odds from the network that never saw its patient. NaN if not used."""
        margins = np.full(len(self.cells), np.nan)
        for fold in self.folds:
            held = self.used[self.fold_of[self.used] == fold]
            score = partial(self._margins, fold, self.cells, held)
            margins[held] = self.work.array(f"held-out{fold}", score)
        return margins

    def test_margins(self, test: Cells) -> Array:
        """A row of log odds from each fold's network."""
        work, every = self.work.part("test", test.fingerprint), np.arange(len(test))
        return np.stack(
            [work.array(f"fold{f}", partial(self._margins, f, test, every)) for f in self.folds]
        )

    def training_cells(self, fold: int) -> Array:
        return self.used[self.fold_of[self.used] != fold]

    def inputs(self, cells: Cells) -> Pixels:
        return cells.inputs(self.model.side, self.shared)

    @cached_property
    def _network(self) -> Network:
        return starting_network(self.model, self.seed).to(DEVICE)

    def _trained_part(self, network: Network) -> nn.Module:
        return network if self.model.training else network.head

    def _train(self, fold: int) -> Network:
        cells, training = self.cells, self.model.training
        chosen = self.training_cells(fold)
        if not training:
            features = self._frozen_features(cells, chosen)
            fit_last_layer(self._network, features, cells.infected[chosen])
            return self._network
        network = starting_network(self.model, self.seed)
        checkpoint = self.work.folder / f"fold{fold}.pt"
        inputs = self.inputs(cells)
        fine_tune(network, training, cells, inputs, chosen, self.seed + fold, checkpoint)
        return network

    def _margins(self, fold: int, cells: Cells, chosen: Array) -> Array:
        network = self.network(fold)
        if not self.model.training:
            return network.margins(self._frozen_features(cells, chosen))
        return network.margins(network.features(self.inputs(cells), chosen))

    def _frozen_features(self, cells: Cells, chosen: Array) -> Array:
        """Every fold has the same backbone, so each cell goes through it once."""
        every = self.used if cells is self.cells else np.arange(len(cells))
        work, inputs = self.work.part("features", cells.fingerprint), self.inputs(cells)
        parts = [
            work.array(
                str(start),
                partial(self._network.features, inputs, every[start : start + FEATURES_AT_ONCE]),
            )
            for start in range(0, len(every), FEATURES_AT_ONCE)
        ]
        return np.concatenate(parts)[np.searchsorted(every, chosen)]
