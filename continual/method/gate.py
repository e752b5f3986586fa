"""Decides whether a candidate may go live, from its calls and the active bundle's."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from continual.method.tallies import Tally

SIGNIFICANCE = 0.05
LEAST_SENSITIVITY = 0.5
MOST_FALSE_ALARMS = 0.05
COUNT_TOLERANCE = 0.03


class Decision(StrEnum):
    PASS = "pass"
    WAIT = "wait"
    FAIL = "fail"


class SiteOutcome(StrEnum):
    HELPED = "helped"
    UNHARMED = "unharmed"
    UNAFFECTED = "unaffected"
    TOO_FEW = "too_few"
    MAY_BE_CHANCE = "may_be_chance"
    NO_BETTER = "no_better"
    UNFIT = "unfit"
    MISSES_MORE = "misses_more"
    MORE_FALSE_ALARMS = "more_false_alarms"
    COUNTS_WORSE = "counts_worse"

    @property
    def verdict(self) -> Decision:
        if self in (SiteOutcome.HELPED, SiteOutcome.UNHARMED, SiteOutcome.UNAFFECTED):
            return Decision.PASS
        return (
            Decision.WAIT
            if self in (SiteOutcome.TOO_FEW, SiteOutcome.MAY_BE_CHANCE)
            else Decision.FAIL
        )


@dataclass(frozen=True)
class Tolerance:
    # How far sensitivity may fall and the false alarm rate rise, as fractions.
    sensitivity: float = 0.02
    false_alarms: float = 0.002
    # What a site needs for the gate to tell.
    least_parasites: int = 50
    least_healthy_cells: int = 2000


@dataclass(frozen=True)
class Comparison:
    """One site: for each validation patient, the active bundle's tally and the candidate's."""

    patients: Sequence[tuple[Tally, Tally]]
    is_new: bool = False
    is_pinned: bool = False

    @property
    def active(self) -> Tally:
        return sum((active for active, _ in self.patients), Tally())

    @property
    def candidate(self) -> Tally:
        return sum((candidate for _, candidate in self.patients), Tally())


def decide(findings: Sequence[SiteOutcome]) -> Decision:
    verdicts = {finding.verdict for finding in findings}
    if Decision.FAIL in verdicts:
        return Decision.FAIL
    passes = SiteOutcome.HELPED in findings and Decision.WAIT not in verdicts
    return Decision.PASS if passes else Decision.WAIT


def judge(site: Comparison, tolerance: Tolerance) -> SiteOutcome:
    active, candidate = site.active, site.candidate
    # Fewer misses is better, whatever the false alarms: a reviewer can dismiss those.
    errors = [[(t.missed, t.false_alarms) for t in pair] for pair in site.patients]
    better, worse = sum(new < old for old, new in errors), sum(new > old for old, new in errors)
    harm = _harm(active, candidate, tolerance)
    if (
        active.sensitivity.total < tolerance.least_parasites
        or active.false_alarm_rate.total < tolerance.least_healthy_cells
    ):
        if harm and _beyond_chance(worse, better):
            return harm
        return SiteOutcome.UNAFFECTED if site.is_pinned and not site.is_new else SiteOutcome.TOO_FEW
    if harm or not site.is_new:
        return harm or SiteOutcome.UNHARMED
    # Beating the active bundle proves nothing where the labels themselves are noise.
    sensitivity, false_alarms = candidate.sensitivity.value, candidate.false_alarm_rate.value
    if (sensitivity or 0) < LEAST_SENSITIVITY or (false_alarms or 0) > MOST_FALSE_ALARMS:
        return SiteOutcome.UNFIT
    if candidate.missed >= active.missed and candidate.false_alarms >= active.false_alarms:
        return SiteOutcome.NO_BETTER
    return SiteOutcome.HELPED if _beyond_chance(better, worse) else SiteOutcome.MAY_BE_CHANCE


def _harm(active: Tally, candidate: Tally, tolerance: Tolerance) -> SiteOutcome | None:
    rises = {
        SiteOutcome.MISSES_MORE: (
            candidate.sensitivity.value,
            active.sensitivity.value,
            tolerance.sensitivity,
        ),
        SiteOutcome.MORE_FALSE_ALARMS: (
            active.false_alarm_rate.value,
            candidate.false_alarm_rate.value,
            tolerance.false_alarms,
        ),
        SiteOutcome.COUNTS_WORSE: (active.count_error, candidate.count_error, COUNT_TOLERANCE),
    }
    for finding, (low, high, allowed) in rises.items():
        if low is not None and high is not None and high - low > allowed + 1e-9:
            return finding
    return None


def _beyond_chance(ayes: int, noes: int) -> bool:
    """A sign test on patients, since one patient's cells are alike and would count many times."""
    from scipy.stats import binomtest  # Slow to load, and every command loads this module.

    return ayes > noes and binomtest(ayes, ayes + noes, alternative="greater").pvalue < SIGNIFICANCE
