"""Tests whether the models' accuracies differ, by ranks over folds and by a patient bootstrap."""

import math
from itertools import combinations

import numpy as np
from scipy import stats

from diagnosis.vision.arrays import Array
from xai.study.metrics import Figures

RESAMPLES = 20_000
RESAMPLES_AT_ONCE = 500


def rank_tests(accuracies: dict[str, list[float]], alpha: float) -> Figures | None:
    """Friedman, then Wilcoxon with Bonferroni. Two models have no use for the first."""
    if len(accuracies) < 2:
        return None
    table = np.array(list(accuracies.values()))
    friedman = _friedman(table) if len(table) > 2 else None
    goes_on = not friedman or friedman["p"] < alpha
    threshold = alpha / math.comb(len(table), 2)
    pairs = []
    for first, second in combinations(accuracies, 2):
        # Rounded, so that equal differences tie whatever their last bit.
        differences = np.subtract(accuracies[first], accuracies[second]).round(12)
        p = float(stats.wilcoxon(differences).pvalue) if differences.any() else 1.0
        pairs.append({"models": [first, second], "p": p, "differ": goes_on and p < threshold})
    return {
        "friedman": friedman,
        "threshold": threshold,
        # When one model wins every fold.
        "least_possible_p": 2 / 2 ** table.shape[1],
        "wilcoxon": pairs,
    }


def patient_bootstrap(values: Array, patients: Array, seed: int) -> Figures:
    """The mean of a value of each cell, with a 95% interval from redrawing whole patients.

    `p` is two-sided, for a mean of 0.
    """
    _, owners, counts = np.unique(patients, return_inverse=True, return_counts=True)
    sums = np.bincount(owners, values)
    rng = np.random.default_rng(seed)
    shape = (RESAMPLES_AT_ONCE, len(counts))
    draws = (rng.integers(len(counts), size=shape) for _ in range(RESAMPLES // RESAMPLES_AT_ONCE))
    means = np.concatenate([sums[drawn].sum(1) / counts[drawn].sum(1) for drawn in draws])
    beyond = min(np.sum(means <= 0), np.sum(means >= 0))
    return {
        "mean": float(values.mean()),
        "interval": np.percentile(means, [2.5, 97.5]).tolist(),
        "p": min(2 * (int(beyond) + 1) / (RESAMPLES + 1), 1.0),
    }


def paired_bootstrap(
    infected: Array, margins: dict[str, Array], patients: Array, alpha: float, seed: int
) -> Figures | None:
    """The first model's accuracy less the second's, on the cells that both scored."""
    if len(margins) < 2:
        return None
    threshold = alpha / math.comb(len(margins), 2)
    right = {name: ((row > 0) == infected).astype(int) for name, row in margins.items()}
    pairs = []
    for first, second in combinations(margins, 2):
        both = ~np.isnan(margins[first] + margins[second])
        gain = patient_bootstrap((right[first] - right[second])[both], patients[both], seed)
        differ = gain["p"] < threshold
        pairs.append(
            {"models": [first, second], "cells": int(both.sum()), **gain, "differ": differ}
        )
    return {"resamples": RESAMPLES, "threshold": threshold, "pairs": pairs}


def _friedman(table: Array) -> Figures:
    # With every fold a tie, the statistic is 0 over 0.
    statistic, p = stats.friedmanchisquare(*table) if np.ptp(table, axis=0).any() else (0, 1)
    return {"statistic": float(statistic), "p": float(p)}
