"""Accuracy and confidence on corrupted cells, each judged by the network that never saw it."""

from functools import partial

import numpy as np
from scipy.special import expit

from diagnosis.vision.arrays import Array, Pixels
from xai.corruptions import LEVELS, corrupt
from xai.study.candidates import Candidate
from xai.study.cells import Cells, shrink
from xai.study.metrics import Figures, with_ensemble

CONDITIONS = [(kind, level) for kind, levels in LEVELS.items() for level in levels]


def rightly_called(infected: Array, margins: dict[str, Array], seed: int) -> Array:
    """The cells that every model scored and got right, in a random order."""
    signed = np.array(list(margins.values())) * np.where(infected, 1, -1)
    # Shuffled before choosing, so that adding a model leaves most of a sample as it was.
    order = np.random.default_rng(seed).permutation(len(infected))
    return order[(signed > 0).all(0)[order]]


def versions(cells: Cells, index: int, side: int, seed: int) -> Pixels:
    """The clean cell and then each of CONDITIONS, the same picture for every model until shrunk."""
    view, rng = cells.view(index), np.random.default_rng([seed, index])
    views = [view, *(corrupt(view, kind, level, rng) for kind, level in CONDITIONS)]
    return np.stack([shrink(each, side) for each in views])


def by_corruption(values: Array) -> dict[str, list[float]]:
    """One value for each of CONDITIONS, as a list for each kind."""
    kinds = np.array([kind for kind, _ in CONDITIONS])
    return {kind: values[kinds == kind].tolist() for kind in LEVELS}


def robustness(
    candidates: dict[str, Candidate], infected: Array, right: Array, per_class: int
) -> Figures | None:
    """Equally many of both classes. None if the models agree rightly on no cell of one."""
    classes = right[infected[right]], right[~infected[right]]
    count = min(per_class, *map(len, classes))
    if not count:
        return None
    sample = np.concatenate([cells[:count] for cells in classes])
    margins = {name: _margins(candidate, sample) for name, candidate in candidates.items()}
    models = {}
    for name, table in with_ensemble(margins).items():
        towards_truth = table * np.where(infected[sample], 1, -1)[:, None]
        rows = {"accuracy": (towards_truth > 0).mean(0), "confidence": expit(towards_truth).mean(0)}
        models[name] = {
            measure: {"clean": float(row[0]), **by_corruption(row[1:])}
            for measure, row in rows.items()
        }
    return {"cells": len(sample), "models": models}


def _margins(candidate: Candidate, sample: Array) -> Array:
    work, folds = candidate.work.part("robustness", sample.tolist()), candidate.fold_of[sample]
    table = np.empty((len(sample), 1 + len(CONDITIONS)))
    for fold in np.unique(folds).tolist():
        score = partial(_score_fold, candidate, fold, sample[folds == fold])
        table[folds == fold] = work.array(f"fold{fold}", score)
    return table


def _score_fold(candidate: Candidate, fold: int, held: Array) -> Array:
    network, side = candidate.network(fold), candidate.model.side
    batches = (versions(candidate.cells, index, side, candidate.seed) for index in held)
    return np.stack([network.margins(network.features(batch)) for batch in batches])
