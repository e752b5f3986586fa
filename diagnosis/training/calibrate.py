"""Fits the fusion and the thresholds on validation patients, with the graphs that are served."""

import dataclasses
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from diagnosis.training.data.scenes import Scene
from diagnosis.training.labels.fields import UNSURE, LabelledCell, LabelledField
from diagnosis.training.metrics.guesses import Guesses, borne_out, count_guesses
from diagnosis.training.metrics.pairing import boxes_of, infected_cells, match
from diagnosis.vision.arrays import Array
from diagnosis.vision.calibration import Calibration, classified, evidence, infected_log_odds
from diagnosis.vision.images import Picture
from diagnosis.vision.pipeline import Analyser, Observation

# The share of infected cells that the probabilities assume, whatever validation holds.
PREVALENCE = 0.02
# Above 0, which is the chance of the cells that the prefilter spares.
LEAST_CHANCE = 1e-4
# With fewer infected cells, a group's sensitivity is mostly noise.
LEAST_INFECTED = 20


class CalibrationError(ValueError):
    pass


@dataclass(frozen=True)
class Sample:
    """Every object found in one group of validation fields."""

    probabilities: Array
    detector_scores: Array
    truth: Array
    # Includes the cells that no detector found.
    infected: int
    guesses: Guesses = dataclasses.field(default_factory=Counter)

    @classmethod
    def of(cls, observed: Iterable[tuple[LabelledField, Observation]]) -> "Sample":
        probabilities, scores, truths, infected = [], [], [], 0
        guesses: Guesses = Counter()
        for field, seen in observed:
            parasites = infected_cells(field, seen.boxes)
            truth = match(parasites, seen.boxes)
            clear = truth | ~match(boxes_of(field, UNSURE), seen.boxes)
            probabilities.append(seen.probabilities[clear])
            scores.append(seen.detector_scores[clear])
            truths.append(truth[clear])
            infected += len(parasites)
            guesses += count_guesses(field, seen.boxes, seen.guesses)
        return cls(
            np.vstack(probabilities), np.hstack(scores), np.hstack(truths), infected, guesses
        )

    def p_infected(self, calibration: Calibration) -> Array:
        return calibration.p_infected(self.probabilities, self.detector_scores)


def observe_fields(analyser: Analyser, fields: Iterable[tuple[LabelledField, Picture]]) -> Sample:
    return Sample.of((field, analyser.observe(picture)) for field, picture in fields)


def as_field(scene: Scene) -> tuple[LabelledField, Picture]:
    pairs = zip(scene.boxes.tolist(), scene.labels.tolist(), strict=True)
    cells = tuple(LabelledCell(tuple(box), label) for box, label in pairs)
    return LabelledField(Path(scene.kind), scene.kind, cells), Picture.of(scene.pixels)


def calibrate_fields(
    samples: list[Sample], false_alarm_rate: float, doubt_rate: float
) -> Calibration:
    """Fit the fusion and both thresholds. Each group weighs the same, even one with no parasite.

    The sensitivity is the worst group's, so as to promise least.
    """
    if not (any(s.truth.any() for s in samples) and any((~s.truth).any() for s in samples)):
        raise CalibrationError(
            "The models found no infected cell, or no other, among the validation patients. "
            "Train on more data or for more steps."
        )
    truth = np.concatenate([sample.truth for sample in samples])
    weights = _weights([sample.truth for sample in samples], PREVALENCE)
    columns = np.vstack(
        [evidence(sample.probabilities, sample.detector_scores) for sample in samples]
    )
    # A spared cell has no classifier score to fit, unless there would be nothing else to fit on.
    fitted = np.concatenate([classified(sample.probabilities) for sample in samples])
    fitted |= len(set(truth[fitted])) < 2
    fused = Calibration(fusion=regress(columns[fitted], truth[fitted], weights[fitted]))
    probabilities = np.concatenate([sample.p_infected(fused) for sample in samples])
    threshold, doubt = (
        np.quantile(
            probabilities[~truth],
            [1 - false_alarm_rate, 1 - doubt_rate],
            weights=weights[~truth],
            method="inverted_cdf",
        )
        .round(5)
        .clip(LEAST_CHANCE)
        .tolist()
    )
    judged = [sample for sample in samples if sample.infected >= LEAST_INFECTED]
    judged = judged or [max(samples, key=lambda sample: sample.infected)]
    found = [(s.p_infected(fused)[s.truth] >= threshold).sum() / s.infected for s in judged]
    return replace(
        fused, threshold=threshold, doubt_threshold=doubt, sensitivity=round(float(min(found)), 3)
    )


def calibrate_suggestions(calibration: Calibration, samples: list[Sample]) -> Calibration:
    guesses: Guesses = sum((sample.guesses for sample in samples), Counter())
    return replace(calibration, suggests=borne_out(guesses))


def calibrate_single_cells(
    calibration: Calibration, probabilities: Array, truth: Array
) -> Calibration:
    columns = infected_log_odds(probabilities)[:, None]
    return replace(calibration, single_cell=regress(columns, truth, _weights([truth], 0.5)))


def _weights(groups: list[Array], prevalence: float) -> Array:
    """Weights that give the infected this share, and each group an equal part of each class."""
    truth = np.concatenate(groups)
    weights = np.concatenate(
        [1 / np.bincount(each, minlength=2)[each.astype(int)] for each in groups]
    )
    shares = prevalence / weights[truth].sum(), (1 - prevalence) / weights[~truth].sum()
    return np.asarray(weights * np.where(truth, *shares))


def regress(columns: Array, truth: Array, weights: Array) -> list[float]:
    fitted = LogisticRegression().fit(columns, truth, sample_weight=weights / weights.mean())
    return [round(float(value), 5) for value in (*fitted.coef_[0], *fitted.intercept_)]
