"""Fuses the models' scores into one probability, and says where to act on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from diagnosis.vision.analysis import CLASSES, INFECTED
from diagnosis.vision.arrays import Array

# Below this, the detector's score is noise.
LEAST_DETECTOR_SCORE = 0.003
# Between these levels of `Quality.grain`, each unit multiplies the odds by the factor.
GRAIN_RANGE, GRAIN_FACTOR = (2, 4), 2.5


@dataclass(frozen=True)
class Calibration:
    """The defaults take the classifier at its word, for models that are not calibrated yet."""

    # Logistic regression: the weights of `evidence`'s columns, then the intercept.
    fusion: Sequence[float] = (1.0, 0.0, 0.0)
    # The same for a single-cell image, which has no detector score and even odds of infection.
    single_cell: Sequence[float] = (1.0, 0.0)
    threshold: float = 0.5
    doubt_threshold: float = 0.1
    # The share of infected validation cells that reach the threshold.
    sensitivity: float = 0.5
    # The guesses that were mostly right on validation cells.
    suggests: Sequence[str] = ()
    # Healthy patients' false alarms, and their strong ones: see `slide_call.FalseAlarms`.
    false_alarms: Sequence[Sequence[float]] = ()

    def p_infected(self, probabilities: Array, detector_scores: Array) -> Array:
        return _logistic(evidence(probabilities, detector_scores), self.fusion) * classified(
            probabilities
        )

    def p_single_cell(self, probabilities: Array) -> Array:
        return _logistic(infected_log_odds(probabilities)[:, None], self.single_cell)


def classified(probabilities: Array) -> Array:
    """False for the cells that the prefilter spared the classifier."""
    return np.asarray(probabilities[:, CLASSES.index(INFECTED)] > 0)


def infected_log_odds(probabilities: Array) -> Array:
    return _log_odds(probabilities[:, CLASSES.index(INFECTED)].clip(1e-6, 1 - 1e-6))


def evidence(probabilities: Array, detector_scores: Array) -> Array:
    detector = _log_odds(detector_scores.clip(LEAST_DETECTOR_SCORE, 0.99))
    return np.column_stack([infected_log_odds(probabilities), detector])


def raise_odds(chances: Array, factor: float) -> Array:
    return np.asarray(chances * factor / (1 + chances * (factor - 1)))


def raise_in_grain(detector_scores: Array, grain: float) -> Array:
    """Make up for a camera's grain, which lowers the classifier's scores but keeps their order.

    The detector's scores carry the correction, because a map explains the classifier's own.
    """
    excess = np.clip(grain, *GRAIN_RANGE) - GRAIN_RANGE[0]
    return raise_odds(detector_scores, GRAIN_FACTOR**excess)


def _log_odds(chance: Array) -> Array:
    return np.asarray(np.log(chance / (1 - chance)))


def _logistic(columns: Array, weights: Sequence[float]) -> Array:
    return np.asarray(1 / (1 + np.exp(-(columns @ weights[:-1] + weights[-1]))))
