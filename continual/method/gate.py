"""Decides whether a site may move to another bundle, by the calls that each would serve.

One patient's cells are alike, and a model that suits one patient may fail the next. So the
evidence is counted in patients. `benchmarks.learning.gate` measures how often it errs.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from continual.method.confusion import ConfusionCounts
from continual.method.samples import CellSample, beyond_chance, threshold_allowing
from diagnosis.vision.arrays import Array

# Of the site's parasites, the most that are kept from training to judge by.
MOST_HOLDOUT_SHARE = 0.45
# Patients with parasites. Each further look is another chance to be fooled, so a trial has an end.
LEAST_PATIENTS, MOST_PATIENTS = 3, 30
# The least standard deviation between patients of the difference in two models' sensitivity.
PATIENT_SPREAD = 0.06
# A difference is taken to lie no more than this many standard errors below its estimate.
STANDARD_ERRORS = 2.25
LEAST_SENSITIVITY = 0.5
MOST_FALSE_ALARMS = 0.05
# The count of red or white cells may always move by this many.
COUNT_SLACK = 3


class GateStatus(StrEnum):
    PASS = "pass"
    WAIT = "wait"
    FAIL = "fail"


class GateOutcome(StrEnum):
    HELPED = "helped"
    TOO_FEW = "too_few"
    MAY_BE_CHANCE = "may_be_chance"
    NO_BETTER = "no_better"
    LOOKS_WORSE = "looks_worse"
    UNFIT = "unfit"
    MISSES_MORE = "misses_more"
    MORE_FALSE_ALARMS = "more_false_alarms"
    COUNTS_WORSE = "counts_worse"
    # Only runs of releases 0.1.0 and 0.2.0 have these.
    UNHARMED = "unharmed"
    UNAFFECTED = "unaffected"

    @property
    def status(self) -> GateStatus:
        if self in (GateOutcome.HELPED, GateOutcome.UNHARMED, GateOutcome.UNAFFECTED):
            return GateStatus.PASS
        waits = self in (GateOutcome.TOO_FEW, GateOutcome.LOOKS_WORSE, GateOutcome.MAY_BE_CHANCE)
        return GateStatus.WAIT if waits else GateStatus.FAIL


@dataclass(frozen=True)
class Tolerance:
    # How far sensitivity may fall and the false alarm rate rise, as fractions.
    sensitivity: float = 0.02
    false_alarms: float = 0.002
    # What a site needs for the gate to tell.
    least_parasites: int = 30
    least_healthy_cells: int = 500
    # The share by which the count of red or white cells may move.
    count: float = 0.03


@dataclass(frozen=True)
class Side:
    """One bundle's cells, and their margins as it serves them."""

    sample: CellSample
    served: Array

    def only(self, patients: Collection[int]) -> "Side":
        return Side(self.sample.only(patients), self.served[self.sample.rows_of(patients)])

    @property
    def confusion(self) -> ConfusionCounts:
        calls = self.sample.calls(self.served)
        cleared = max(calls.red_cells - calls.parasites - calls.false_alarms, 0)
        return ConfusionCounts(
            calls.found, calls.parasites - calls.found, calls.false_alarms, cleared
        )

    def found(self, patient: int) -> dict[int, float]:
        """Map the label id of each of the patient's parasites that it finds to its weight."""
        sample = self.sample
        rows = (sample.patients == patient) & sample.is_parasite & (self.served >= 0)
        return dict(zip(sample.label_ids[rows], sample.weights[rows], strict=True))

    def false_alarms(self, patient: int) -> float:
        sample = self.sample
        rows = (sample.patients == patient) & ~sample.is_parasite & (self.served >= 0)
        return float(sample.weights[rows].sum())


class Gain(NamedTuple):
    """The candidate's sensitivity less that of the model in use, for a typical patient."""

    estimate: float
    at_least: float


def choose_holdout(
    parasites: Mapping[int, int], trainable: Collection[int], trained: Collection[int], wanted: int
) -> set[int]:
    """Choose the patients that a run is judged on, from each patient's number of parasites.

    Validation patients are all chosen. Where they have too few parasites, the newest training
    patients that no earlier run saw join them, and are left out of this run.
    """
    holdout = {patient for patient in parasites if patient not in {*trainable, *trained}}
    room = MOST_HOLDOUT_SHARE * sum(parasites.values())
    for patient in sorted(set(trainable) - set(trained), reverse=True):
        counts = [parasites[each] for each in holdout if parasites[each]]
        if sum(counts) >= wanted and len(counts) >= LEAST_PATIENTS:
            break
        if 0 < parasites.get(patient, 0) <= room - sum(counts):
            holdout.add(patient)
    return holdout


def judge(active: Side, candidate: Side, tolerance: Tolerance) -> GateOutcome:
    """The candidate must do no harm, and surely find more parasites or raise fewer false alarms."""
    sample, harm = active.sample, _harm(active, candidate, tolerance)
    if (
        sample.parasites < tolerance.least_parasites
        or sample.red_cells < tolerance.least_healthy_cells
        or sample.positive_patients < LEAST_PATIENTS
    ):
        return GateOutcome.LOOKS_WORSE if harm else GateOutcome.TOO_FEW
    if harm:
        return harm
    # Beating the model in use proves nothing where the labels themselves are noise.
    old, new = active.confusion, candidate.confusion
    sensitivity, false_alarms = new.sensitivity.value or 0, new.false_alarm_rate.value or 0
    if sensitivity < LEAST_SENSITIVITY or false_alarms > MOST_FALSE_ALARMS:
        return GateOutcome.UNFIT
    gain = _gain(active, candidate)
    finds_more = new.found > old.found and gain.estimate > 0
    is_quieter = new.found >= old.found and new.false_alarms < 2 / 3 * old.false_alarms
    if finds_more and gain.at_least > 0:
        return GateOutcome.HELPED
    if is_quieter and gain.at_least > -tolerance.sensitivity and _clears_more(active, candidate):
        return GateOutcome.HELPED
    return GateOutcome.MAY_BE_CHANCE if finds_more or is_quieter else GateOutcome.NO_BETTER


def threshold_rise(active: Side, candidate: Side, tolerance: Tolerance) -> float:
    """Give how far the candidate's threshold must rise for its false alarms to be tolerated."""
    most = _most_false_alarms(active, tolerance)
    if candidate.confusion.false_alarms <= most:
        return 0.0
    others = ~candidate.sample.is_parasite
    return threshold_allowing(candidate.served[others], candidate.sample.weights[others], most)


def _most_false_alarms(active: Side, tolerance: Tolerance) -> int:
    """Allow the tolerated rise, and one standard error of the difference more."""
    old, rise = active.confusion.false_alarms, tolerance.false_alarms * active.sample.red_cells
    # The root of: new - old - error = rise, where error² = new + old.
    error = (1 + math.sqrt(1 + 4 * (2 * old + rise))) / 2
    return math.floor(old + rise + error)


def _gain(active: Side, candidate: Side) -> Gain:
    """Pool the patients' differences as a random-effects meta-analysis pools studies."""
    rows = []
    for patient, totals in active.sample.totals.items():
        if totals.parasites:
            old, new = active.found(patient), candidate.found(patient)
            weights = old | new
            traded = sum(weights[label] ** 2 for label in old.keys() ^ new.keys())
            rows.append((sum(new.values()) - sum(old.values()), traded, totals.parasites))
    gained, traded_cells, parasites = np.array(rows).T
    differences = gained / parasites
    # The half keeps two models that agree on a few cells from passing for the same.
    variances = (traded_cells.sum() + 0.5) / parasites.sum() / parasites + PATIENT_SPREAD**2
    estimate = float(np.average(differences, weights=1 / variances))
    # Where the patients differ by more than those variances explain, the error grows with it.
    dispersion = ((differences - estimate) ** 2 / variances).sum() / (len(rows) - 1)
    error = math.sqrt(max(dispersion, 1) / (1 / variances).sum())
    return Gain(estimate, estimate - STANDARD_ERRORS * error)


def _clears_more(active: Side, candidate: Side) -> bool:
    """Whether more patients lose false alarms than gain them, beyond chance."""
    changes = [candidate.false_alarms(pk) - active.false_alarms(pk) for pk in active.sample.totals]
    return beyond_chance(sum(each < 0 for each in changes), sum(each > 0 for each in changes))


def _harm(active: Side, candidate: Side, tolerance: Tolerance) -> GateOutcome | None:
    """Name the first tolerance that is broken."""
    old, new = active.confusion, candidate.confusion
    fall = (old.sensitivity.value or 0) - (new.sensitivity.value or 0)
    if fall > tolerance.sensitivity + 1e-9:
        return GateOutcome.MISSES_MORE
    if new.false_alarms > _most_false_alarms(active, tolerance):
        return GateOutcome.MORE_FALSE_ALARMS
    allowed = max(tolerance.count * max(active.sample.counted, 1), COUNT_SLACK)
    miscounted = abs(candidate.sample.counted - active.sample.counted)
    return GateOutcome.COUNTS_WORSE if miscounted > allowed else None
