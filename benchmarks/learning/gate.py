"""Simulates many small sites, and counts how often the gate promotes a model that is worse.

    python -m benchmarks.learning.gate

No model is trained: every score is *synthetic*. Patients differ in how hard they are, and in which
model suits them. Reviewers confirm only the parasites that the model in use shows them.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from continual.method import gate
from continual.method.samples import CellSample, Decided, PatientTotals

RED_CELLS, LOOKALIKES = 1000, 30
# In log-odds below the threshold, how far down a reviewer looks.
SHOWN = 2.5
LATER_PATIENTS = 200
TOLERATED_LOSS = 0.02


@dataclass(frozen=True)
class Scenario:
    # The mean, over sites, of what retraining adds to a parasite's log-odds.
    shift: float
    # The standard deviation between patients of that shift.
    patient_spread: float


SCENARIOS = {
    "Retraining mostly helps": Scenario(0.6, 0.5),
    "It helps as often as it harms": Scenario(0, 0.5),
    "It mostly harms": Scenario(-0.5, 0.5),
    "As often, and patients differ twice as much": Scenario(0, 1.0),
}


class Site:
    def __init__(self, rng: np.random.Generator, scenario: Scenario) -> None:
        self.rng, self.scenario = rng, scenario
        self.level, self.shift = rng.normal(2.2, 0.8), rng.normal(scenario.shift, 0.8)
        self.noise_shift = rng.normal(0, 0.4)

    def patient(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the margins of the parasites and of the lookalikes, with a row for each model."""
        rng = self.rng
        count = min(int(rng.lognormal(np.log(10), 1)) + 1, 300)
        shift = self.shift + rng.normal(0, self.scenario.patient_spread)
        parasites = self.level + rng.normal(0, 0.8) + rng.normal(0, 1.6, count)
        others = rng.normal(-2.2, 0.5) + rng.normal(0, 1.3, LOOKALIKES)
        return (
            parasites + rng.normal([[0], [shift]], 0.8, (2, count)),
            others + rng.normal([[0], [self.noise_shift]], 0.8, (2, LOOKALIKES)),
        )

    def later_parasites(self) -> np.ndarray:
        return np.hstack([self.patient()[0] for _ in range(LATER_PATIENTS)])


class Promotion(NamedTuple):
    patients: int
    # How far the gate raised the new model's threshold. It is served so.
    rise: float


def gain(parasites: np.ndarray, rise: float = 0) -> float:
    old, new = parasites
    return float((new >= rise).mean() - (old >= 0).mean())


def sides(patients: list[tuple[np.ndarray, np.ndarray]]) -> list[gate.Side]:
    totals, decided = {}, []
    for pk, (parasites, _others) in enumerate(patients):
        shown = parasites[0] > -SHOWN
        totals[pk] = PatientTotals(int(shown.sum()), RED_CELLS, RED_CELLS)
        confirmed = np.where(shown, Decided.PARASITE, Decided.NOT_SEEN)
        decided.append(np.append(confirmed, [Decided.NO_PARASITE] * LOOKALIKES))
    owners = np.repeat(list(totals), [len(each) for each in decided])
    ids, ones = np.arange(len(owners)) + 1, np.ones(len(owners))
    return [
        gate.Side(CellSample(totals, owners, ids, np.hstack(decided), margins, ones, ones), margins)
        for margins in np.hstack([np.hstack(each) for each in patients])
    ]


def trial(site: Site) -> Promotion | None:
    """Judge again after each patient, until the model passes or fails."""
    patients = [site.patient() for _ in range(site.rng.integers(2, 7))]
    while True:
        active, candidate = sides(patients)
        rise = gate.threshold_rise(active, candidate, gate.Tolerance())
        offered = replace(candidate, served=candidate.served - rise)
        status = gate.judge(active, offered, gate.Tolerance()).status
        if status == gate.GateStatus.PASS:
            return Promotion(len(patients), rise)
        if status == gate.GateStatus.FAIL or len(patients) >= gate.MOST_PATIENTS:
            return None
        patients.append(site.patient())


def simulate(scenario: Scenario, sites: int, seed: int = 0) -> Counter[str]:
    counts: Counter[str] = Counter()
    for number in range(sites):
        site = Site(np.random.default_rng([seed, number]), scenario)
        later, promotion = site.later_parasites(), trial(site)
        is_much_better = gain(later) > 0.05
        counts["much better"] += is_much_better
        if promotion:
            counts.update(promoted=1, patients=promotion.patients, raised=promotion.rise > 0)
            counts["worse"] += gain(later, promotion.rise) < -TOLERATED_LOSS
            counts["much better, promoted"] += is_much_better
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=1000, help="for each scenario")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name, scenario in SCENARIOS.items():
        counts = simulate(scenario, options.sites, options.seed)
        print(
            f"{name}: {counts['worse']} of {counts['promoted']} promotions lost over 2 points. "
            f"{counts['much better, promoted']} of {counts['much better']} models that gain over 5 "
            f"points passed. A pass took {counts['patients'] / max(counts['promoted'], 1):.1f} "
            f"patients, and {counts['raised']} passed with a raised threshold."
        )


if __name__ == "__main__":
    main()
