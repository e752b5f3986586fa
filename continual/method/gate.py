"""Decides whether a site may move to a retrained bundle, on patients that no training saw."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

from continual.method.samples import LEAST_PATIENTS, CellSample, beyond_chance, threshold_allowing
from continual.method.tallies import Tally
from diagnosis.vision.arrays import Array

# Of the site's parasites, the most that are kept from training to judge by.
MOST_JUDGING_SHARE = 0.45
# Two models are compared where each makes these shares of the red cells false alarms.
OPERATING_POINTS = (0.003, 0.005, 0.01, 0.02)
LEAST_SENSITIVITY = 0.5
MOST_FALSE_ALARMS = 0.05
# How far the count of red or white cells may move: a share, or a few cells where there are few.
COUNT_TOLERANCE, COUNT_SLACK = 0.03, 3


class Decision(StrEnum):
    PASS = "pass"
    WAIT = "wait"
    FAIL = "fail"


class SiteOutcome(StrEnum):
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
    def verdict(self) -> Decision:
        if self in (SiteOutcome.HELPED, SiteOutcome.UNHARMED, SiteOutcome.UNAFFECTED):
            return Decision.PASS
        waits = self in (SiteOutcome.TOO_FEW, SiteOutcome.MAY_BE_CHANCE)
        return Decision.WAIT if waits else Decision.FAIL


@dataclass(frozen=True)
class Tolerance:
    # How far sensitivity may fall and the false alarm rate rise, as fractions.
    sensitivity: float = 0.02
    false_alarms: float = 0.002
    # What a site needs for the gate to tell.
    least_parasites: int = 30
    least_healthy_cells: int = 500


@dataclass(frozen=True)
class Side:
    """One bundle's cells of the judging patients, and their margins with the site's adapter."""

    sample: CellSample
    served: Array

    @property
    def tally(self) -> Tally:
        calls = self.sample.calls(self.served)
        cleared = max(calls.red_cells - calls.parasites - calls.false_alarms, 0)
        return Tally(calls.found, calls.parasites - calls.found, calls.false_alarms, cleared)

    def found_at(self, scores: Array, false_alarm_rate: float) -> set[int]:
        """Give the label ids of the parasites that are found at that rate of false alarms."""
        sample = self.sample
        allowed = false_alarm_rate * sample.red_cells
        threshold = threshold_allowing(scores[~sample.is_parasite], allowed)
        return set(sample.label_ids[sample.is_parasite & (scores >= threshold)].tolist())

    def level_sensitivity(self, scores: Array) -> float:
        """Average the sensitivity over OPERATING_POINTS, which takes the threshold out of it."""
        found = fmean(len(self.found_at(scores, rate)) for rate in OPERATING_POINTS)
        return found / max(self.sample.parasites, 1)


def choose_judges(
    parasites: Mapping[int, int], trainable: Collection[int], trained: Collection[int], wanted: int
) -> set[int]:
    """Choose the patients that a run is judged on, from each patient's number of parasites.

    Validation patients always judge. Where they have too few parasites, the newest training
    patients that no earlier run saw join them, and are left out of this run.
    """
    judges = {patient for patient in parasites if patient not in {*trainable, *trained}}
    room = MOST_JUDGING_SHARE * sum(parasites.values())
    for patient in sorted(set(trainable) - set(trained), reverse=True):
        counts = [parasites[judge] for judge in judges if parasites[judge]]
        if sum(counts) >= wanted and len(counts) >= LEAST_PATIENTS:
            break
        if 0 < parasites.get(patient, 0) <= room - sum(counts):
            judges.add(patient)
    return judges


def judge(active: Side, candidate: Side, tolerance: Tolerance) -> SiteOutcome:
    """The candidate must do no harm as it would be served, and must have learnt something."""
    sample, harm = active.sample, _harm(active, candidate, tolerance)
    if (
        sample.parasites < tolerance.least_parasites
        or sample.red_cells < tolerance.least_healthy_cells
        or sum(each.parasites > 0 for each in sample.totals.values()) < LEAST_PATIENTS
    ):
        return SiteOutcome.LOOKS_WORSE if harm else SiteOutcome.TOO_FEW
    if harm:
        return harm
    # Beating the active bundle proves nothing where the labels themselves are noise.
    tally = candidate.tally
    sensitivity, false_alarms = tally.sensitivity.value or 0, tally.false_alarm_rate.value or 0
    if sensitivity < LEAST_SENSITIVITY or false_alarms > MOST_FALSE_ALARMS:
        return SiteOutcome.UNFIT
    # A better bundle counts even where the adapter had made up for the old one: it also decides
    # which cells the adapter and the reviewer get to see.
    pairs = [(active.served, candidate.served), (sample.margins, candidate.sample.margins)]
    gains = [_gain(active, candidate, *scores) for scores in pairs]
    if any(beyond_chance(gained, lost) for gained, lost in gains):
        return SiteOutcome.HELPED
    better = any(gained > lost for gained, lost in gains)
    return SiteOutcome.MAY_BE_CHANCE if better else SiteOutcome.NO_BETTER


def _gain(active: Side, candidate: Side, old: Array, new: Array) -> tuple[int, int]:
    """Count the parasites that the candidate finds at more operating points, and at fewer."""
    before = [active.found_at(old, rate) for rate in OPERATING_POINTS]
    after = [candidate.found_at(new, rate) for rate in OPERATING_POINTS]
    changes = [
        sum(label in found for found in after) - sum(label in found for found in before)
        for label in set().union(*before, *after)
    ]
    return sum(change > 0 for change in changes), sum(change < 0 for change in changes)


def _harm(active: Side, candidate: Side, tolerance: Tolerance) -> SiteOutcome | None:
    """Name the first tolerance that is broken.

    Two equal models differ by chance, so the figures at equal false alarms, and the false alarms,
    are allowed one standard error more. The parasites found as served are not.
    """
    old, new = active.tally, candidate.tally
    served = (old.sensitivity.value or 0) - (new.sensitivity.value or 0)
    alarms = new.false_alarms - old.false_alarms - math.sqrt(new.false_alarms + old.false_alarms)
    miscounted = abs(candidate.sample.counted - active.sample.counted)
    level = active.level_sensitivity(active.served) - candidate.level_sensitivity(candidate.served)
    traded = sum(_gain(active, candidate, active.served, candidate.served))
    level -= math.sqrt(traded) / max(active.sample.parasites, 1)
    if max(level, served) > tolerance.sensitivity + 1e-9:
        return SiteOutcome.MISSES_MORE
    if alarms > tolerance.false_alarms * active.sample.red_cells:
        return SiteOutcome.MORE_FALSE_ALARMS
    allowed = max(COUNT_TOLERANCE * active.sample.counted, COUNT_SLACK)
    return SiteOutcome.COUNTS_WORSE if miscounted > allowed else None
