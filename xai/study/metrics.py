"""Scores log odds of infection against labels, and sums the folds up."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import expit
from sklearn.metrics import brier_score_loss, f1_score, roc_auc_score

from diagnosis.vision.arrays import Array
from xai.study.recipe import ENSEMBLE

Figures = dict[str, Any]
METRICS = {
    "accuracy": "Accuracy",
    "f1": "Macro F1",
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "calibration_error": "Calibration error",
    "brier": "Brier score",
}
BINS = 15


def score(infected: Array, margins: Array) -> dict[str, float | None]:
    """PPV and NPV are None for a model that makes no such call."""
    called, probabilities = margins > 0, expit(margins)
    return {
        "accuracy": _mean(called == infected),
        "f1": float(f1_score(infected, called, average="macro")),
        "auc": float(roc_auc_score(infected, margins)),
        "sensitivity": _mean(called[infected]),
        "specificity": _mean(~called[~infected]),
        "ppv": _mean(infected[called]),
        "npv": _mean(~infected[~called]),
        "calibration_error": sum(
            abs(part["predicted"] - part["observed"]) * part["cells"] / len(infected)
            for part in reliability(infected, margins)
        ),
        "brier": float(brier_score_loss(infected, probabilities)),
    }


def reliability(infected: Array, margins: Array) -> list[Figures]:
    """For each band of predicted probability, the share of its cells that are infected."""
    probabilities = expit(margins)
    bins = np.minimum(probabilities * BINS, BINS - 1).astype(int)
    return [
        {
            "predicted": _mean(probabilities[bins == number]),
            "observed": _mean(infected[bins == number]),
            "cells": int(count),
        }
        for number, count in zip(*np.unique(bins, return_counts=True), strict=True)
    ]


def t_interval(values: Sequence[float] | Array, least: float = 0, most: float = 1) -> Figures:
    """The mean, the deviation and Student's 95% interval, kept within what is possible."""
    mean, deviation = float(np.mean(values)), float(np.std(values, ddof=1))
    reach = stats.t.ppf(0.975, len(values) - 1) * deviation / np.sqrt(len(values))
    interval = np.clip([mean - reach, mean + reach], least, most).tolist()
    return {"mean": mean, "sd": deviation, "interval": interval}


def over_folds(scores: list[dict[str, Any]]) -> dict[str, Figures | None]:
    """A metric that some fold leaves undefined has no summary."""
    columns = {metric: [fold[metric] for fold in scores] for metric in METRICS}
    return {
        metric: None if None in values else {**t_interval(values), "folds": values}
        for metric, values in columns.items()
    }


def cross_validate(infected: Array, margins: Array, fold_of: Array, chosen: Array) -> Figures:
    folds = [chosen & (fold_of == fold) for fold in np.unique(fold_of)]
    return {
        "cells": int(chosen.sum()),
        **over_folds([score(infected[fold], margins[fold]) for fold in folds]),
        "reliability": reliability(infected[chosen], margins[chosen]),
    }


def with_ensemble(margins: dict[str, Array]) -> dict[str, Array]:
    """Averaging log odds is averaging logits. A cell that any model lacks stays NaN."""
    if len(margins) == 1:
        return margins
    return {**margins, ENSEMBLE: np.mean(list(margins.values()), axis=0)}


def _mean(values: Array) -> float | None:
    return float(values.mean()) if len(values) else None
