"""Fits an updated bundle's fusion and thresholds on validation fields."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from diagnosis.training.calibrate import (
    LEAST_CHANCE,
    CalibrationError,
    Sample,
    calibrate_fields,
    calibrate_suggestions,
)
from diagnosis.vision.calibration import Calibration

FALSE_ALARM_RATE = 0.005
DOUBT_RATE = 0.035
# With fewer, a fit would say less than the parent's calibration does.
LEAST_PARASITES = 20


def recalibrate(sites: list[Sample], parent: Calibration, false_alarm_rate: float) -> Calibration:
    # The weights have moved, so each suggestion must be borne out again.
    parent = calibrate_suggestions(parent, sites)
    if not sum(site.infected for site in sites):
        return parent
    pooled = Sample(
        np.vstack([site.probabilities for site in sites]),
        np.concatenate([site.detector_scores for site in sites]),
        np.concatenate([site.truth for site in sites]),
        sum(site.infected for site in sites),
    )
    enough = pooled.truth.sum() >= LEAST_PARASITES
    fitted = _fit(pooled, parent, false_alarm_rate) if enough else parent
    # Results quote the sensitivity, so it is the worst site's, and never a flat 100%.
    groups = [pooled, *(site for site in sites if site.infected >= LEAST_PARASITES)]
    sensitivity = min(
        ((group.p_infected(fitted)[group.truth] >= fitted.threshold).sum() + 1)
        / (group.infected + 2)
        for group in groups
    )
    if fitted is parent:
        sensitivity = min(sensitivity, parent.sensitivity)
    return replace(fitted, sensitivity=round(float(sensitivity), 3))


def _fit(sample: Sample, parent: Calibration, false_alarm_rate: float) -> Calibration:
    try:
        fitted = calibrate_fields([sample], false_alarm_rate, DOUBT_RATE)
    except CalibrationError:
        return parent
    if fitted.fusion[0] <= 0:  # A classifier that has learnt things backwards is not turned round.
        return parent
    # Halfway to the next parasite up: right on a healthy cell's score, it would leave no margin.
    probabilities = sample.p_infected(fitted)[sample.truth]
    above = probabilities[probabilities > fitted.threshold]
    ends = np.array([fitted.threshold, above.min() if len(above) else fitted.threshold])
    threshold = round(float(expit(logit(ends.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)).mean())), 5)
    return replace(
        fitted,
        single_cell=parent.single_cell,
        suggests=parent.suggests,
        threshold=threshold,
        doubt_threshold=min(fitted.doubt_threshold, threshold),
    )
