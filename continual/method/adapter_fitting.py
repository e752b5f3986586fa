"""Fits a site adapter, sets its threshold, and judges it by cross-validation over patients."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from continual.method.samples import (
    LEAST_PARASITES,
    LEAST_PATIENTS,
    Calls,
    CellSample,
    Decided,
    FitOutcome,
    beyond_chance,
    threshold_allowing,
)
from diagnosis.vision.adapter import COLOUR_FEATURES, Adapter
from diagnosis.vision.arrays import Array

FOLDS = 5

# How often each kind of decision is taken to be wrong, which keeps a slip from being learnt.
ERROR_RATES = {Decided.NO_PARASITE: 0.05, Decided.PARASITE: 0.05, Decided.PARASITE_IN_BATCH: 0.19}
# A cell that nobody saw is no label. It only pulls the adapter toward the bundle's own answer.
ANCHOR_WEIGHT = 0.1
COLOUR_WEIGHT = 1.5
# L2 penalties on the features' weights, the change of slope and the bias.
PENALTIES = (0.05, 30.0, 0.01)
ITERATIONS = 50
# A few patients' stains say little of the next one's, however many cells they have. So the
# correction is shrunk toward the bundle, which counts as this many patients with parasites.
PRIOR_PATIENTS = 3
# Of each kind of decision. More would cost time and change little.
MOST_ROWS = 5000

# The share of red cells that may be false alarms, unless keeping the bundle's finds takes more.
FALSE_ALARM_RATE = 0.006
# In log-odds, below the threshold that just keeps the bundle's finds.
SAFETY_MARGIN = 0.5
# Among decided cells. Below it the labels are mostly noise, and any gain is luck.
LEAST_AUC = 0.7
# One miss weighs as much as this many false alarms.
MISS_COST = 5
# Fewer false alarms count as a gain only with this many parasites to show that none is lost.
PARASITES_TO_SHOW_NO_LOSS = 50


@dataclass(frozen=True)
class Fit:
    outcome: FitOutcome
    # Each cell's margin from an adapter that was not fitted on its patient.
    held_out: Array
    # None unless the outcome is BETTER.
    adapter: Adapter | None = None
    # The patients that it was judged on.
    holdout: Collection[int] = ()
    # In log-odds, how far the gate has raised the threshold that the fit chose.
    rise: float = 0

    def stricter(self, rise: float) -> "Fit":
        adapter = self.adapter and replace(self.adapter, bias=self.adapter.bias - rise)
        return replace(self, held_out=self.held_out - rise, adapter=adapter, rise=rise)


def fit(sample: CellSample, threshold_log_odds: float, trained: Collection[int] = ()) -> Fit:
    """Fit an adapter, and keep it if it beats the bundle on patients that neither saw.

    The bundle is too sure of the patients that it was `trained` on, so those set no threshold.
    """
    holdout = sample.totals.keys() - set(trained)
    judged, holdout_rows = sample.only(holdout), sample.rows_of(holdout)
    reachable = judged.patients[judged.is_parasite]
    if len(reachable) < LEAST_PARASITES or len(set(reachable)) < LEAST_PATIENTS:
        return Fit(FitOutcome.TOO_FEW, sample.margins)
    regression = _Regression(sample, threshold_log_odds)
    scores = np.empty(len(sample.margins))
    for fold in _folds(sample):
        rows = sample.rows_of(fold)
        adapter = regression.fit(~rows)
        scores[rows] = adapter.adjust(
            sample.margins[rows] + threshold_log_odds, sample.features[rows]
        )
    unseen = scores[holdout_rows]
    threshold, lowest = _thresholds(judged, unseen)
    is_better = _beats_bundle(judged, unseen - threshold, unseen - lowest)
    if not is_better or _auc(judged, unseen) < LEAST_AUC:
        return Fit(FitOutcome.NO_BETTER, scores - threshold)
    adapter = regression.fit(np.ones(len(scores), bool))
    adapter = replace(adapter, bias=adapter.bias - threshold + threshold_log_odds)
    return Fit(FitOutcome.BETTER, scores - threshold, adapter, holdout)


def _beats_bundle(sample: CellSample, served: Array, level: Array) -> bool:
    """Whether it finds more parasites beyond chance, or as many with far fewer false alarms.

    `level` has the margins at the bundle's own number of false alarms.
    """
    ours, theirs = sample.calls(served), sample.calls(sample.margins)
    if ours.found < theirs.found or cost(ours) >= cost(theirs):
        return False
    if beyond_chance(*_changes(sample.is_parasite, level, sample.margins)):
        return True
    _gained, lost = _changes(sample.is_parasite, served, sample.margins)
    raised, cleared = _changes(~sample.is_parasite, served, sample.margins)
    return (
        ours.parasites >= PARASITES_TO_SHOW_NO_LOSS
        and lost <= 0.01 * ours.parasites
        and ours.false_alarms <= 2 / 3 * theirs.false_alarms
        and beyond_chance(cleared, raised)
    )


def improves_on(sample: CellSample, refit: Fit, served: Array, newer: Collection[int]) -> bool:
    """Whether a refit costs less than the `served` margins, and no more on the `newer` patients.

    Those came after the adapter in use, so they are the fairest test of it.
    """

    def saving(patients: Collection[int]) -> int:
        judged, rows = sample.only(patients), sample.rows_of(patients)
        return cost(judged.calls(served[rows])) - cost(judged.calls(refit.held_out[rows]))

    return saving(refit.holdout) > 0 and saving(newer) >= 0


def is_worse(sample: CellSample, new: Array, old: Array) -> bool:
    """Whether `new` costs more, through misses or false alarms that are beyond chance."""
    gained, lost = _changes(sample.is_parasite, new, old)
    raised, cleared = _changes(~sample.is_parasite, new, old)
    return cost(sample.calls(new)) > cost(sample.calls(old)) and (
        beyond_chance(lost, gained) or beyond_chance(raised, cleared)
    )


def cost(calls: Calls) -> int:
    return MISS_COST * (calls.parasites - calls.found) + calls.false_alarms


def _auc(sample: CellSample, scores: Array) -> float:
    """Give the chance that a confirmed parasite outscores a dismissed cell."""
    dismissed = np.sort(scores[sample.decided == Decided.NO_PARASITE])
    below = np.searchsorted(dismissed, scores[sample.is_parasite])
    return float(below.mean() / len(dismissed)) if len(dismissed) else 1.0


def _changes(rows: Array, new: Array, old: Array) -> tuple[int, int]:
    """Count the cells that only `new` calls, and those that only `old` calls."""
    ours, theirs = new[rows] >= 0, old[rows] >= 0
    return int((ours & ~theirs).sum()), int((theirs & ~ours).sum())


def _folds(sample: CellSample) -> list[list[int]]:
    """Deal the patients out in order of their parasites, so that each fold leaves some to fit."""
    found = sample.patients[sample.is_parasite]
    ranked = sorted(sample.totals, key=lambda patient: (-(found == patient).sum(), patient))
    return [ranked[start::FOLDS] for start in range(min(FOLDS, len(ranked)))]


def _thresholds(sample: CellSample, scores: Array) -> tuple[float, float]:
    """Give the score from which to call a cell, and the lowest that adds no false alarm.

    The first allows FALSE_ALARM_RATE, or goes down toward the second to lose no parasite.
    """
    bundle, allowed = sample.calls(sample.margins), FALSE_ALARM_RATE * sample.red_cells
    others, weights = scores[~sample.is_parasite], sample.weights[~sample.is_parasite]
    threshold = threshold_allowing(others, weights, allowed)
    lowest = threshold_allowing(others, weights, max(allowed, bundle.false_alarms))
    if bundle.found:
        parasites = scores[sample.is_parasite], sample.weights[sample.is_parasite]
        keeps_finds = threshold_allowing(*parasites, bundle.found - 0.5) - SAFETY_MARGIN
        threshold = max(min(threshold, keeps_finds), lowest)
    weakest = scores[sample.is_parasite].min()
    if len(others) and others.max() < weakest:  # Cleanly apart, so no false alarm is needed.
        threshold = float(others.max() + weakest) / 2
    return threshold, lowest


class _Regression:
    """Logistic regression on top of the bundle's log-odds, for labels that may be wrong.

    It needs no sampling weights: cells are drawn by their score, not by their label.
    """

    def __init__(self, sample: CellSample, threshold_log_odds: float) -> None:
        rng = np.random.default_rng(0)
        kinds = (np.flatnonzero(sample.decided == kind) for kind in Decided)
        self.rows = np.concatenate([rng.permutation(rows)[:MOST_ROWS] for rows in kinds])
        self.decided, self.margins = sample.decided[self.rows], sample.margins[self.rows]
        self.features = sample.features[self.rows].astype(np.float32)
        self.threshold_log_odds = threshold_log_odds
        self.shrinkage = sample.positive_patients / (sample.positive_patients + PRIOR_PATIENTS)

    def fit(self, wanted: Array) -> Adapter:
        rows = wanted[self.rows]
        decided, margins, features = self.decided[rows], self.margins[rows], self.features[rows]
        seen = decided != Decided.NOT_SEEN
        centre, scale = _standardiser(features[seen])
        features = (features - centre) * scale
        offsets = margins + self.threshold_log_odds
        targets = np.where(seen, decided >= Decided.PARASITE, expit(offsets))
        weights = np.where(seen, 1, ANCHOR_WEIGHT)
        errors = np.array([ERROR_RATES.get(kind, 1e-9) for kind in Decided])[decided]
        penalties = np.repeat(PENALTIES, [len(centre), 1, 1])

        def loss(values: Array) -> tuple[float, Array]:
            change = features @ values[:-2].astype(np.float32) + values[-2] * offsets + values[-1]
            true = expit(offsets + change)
            given = errors + (1 - 2 * errors) * true
            log_likelihood = targets * np.log(given) + (1 - targets) * np.log1p(-given)
            slopes = weights * (given - targets) / (given * (1 - given))
            slopes *= (1 - 2 * errors) * true * (1 - true)
            gradient = [*slopes.astype(np.float32) @ features, slopes @ offsets, slopes.sum()]
            total = penalties @ values**2 / 2 - weights @ log_likelihood
            return float(total), penalties * values + gradient

        start, options = np.zeros(len(penalties)), {"maxiter": ITERATIONS}
        values = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
        values *= self.shrinkage
        fitted, slope = values[:-2] * scale, 1 + values[-2]
        bias = values[-1] - fitted @ centre
        return Adapter(fitted, float(slope), float(bias))


def _standardiser(features: Array) -> tuple[Array, Array]:
    """Give the centre and the scale that make a typical cell's features one unit long."""
    spread = features.std(0) + 1e-4
    pooled, colour = np.split(spread, [-COLOUR_FEATURES])
    # A feature that hardly varies is mostly noise, and is not blown up to match the others.
    scales = [1 / (part + 0.3 * part.mean()) for part in (pooled, colour)]
    scale = np.concatenate([scales[0], COLOUR_WEIGHT * scales[1]])
    return features.mean(0), scale / np.linalg.norm(scale * spread)
