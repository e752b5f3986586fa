"""Fits a thick-film bundle's fusion and thresholds on validation fields."""

from dataclasses import replace

import numpy as np

from diagnosis.training.calibrate import LEAST_CHANCE, CalibrationError, Sample, regress
from diagnosis.vision.calibration import Calibration, evidence


def calibrate_thick(
    sample: Sample, fields: int, false_alarms: float, doubtful: float
) -> Calibration:
    """Set the thresholds where this many false alarms and doubtful specks pass in a mean field."""
    if not 0 < sample.truth.sum() < len(sample.truth):
        raise CalibrationError(
            "The models found no parasite, or nothing else, among the validation patients. "
            "Train on more data or for more steps."
        )
    columns = evidence(sample.probabilities, sample.detector_scores)
    fused = Calibration(fusion=regress(columns, sample.truth, np.ones(len(columns))))
    scores = sample.p_infected(fused)
    wrong = np.sort(scores[~sample.truth])[::-1]
    ranks = np.minimum(np.multiply((false_alarms, doubtful), fields).astype(int), len(wrong) - 1)
    threshold, doubt = wrong[ranks].round(5).clip(LEAST_CHANCE).tolist()
    sensitivity = round(float((scores[sample.truth] >= threshold).sum() / sample.infected), 3)
    return replace(fused, threshold=threshold, doubt_threshold=doubt, sensitivity=sensitivity)
