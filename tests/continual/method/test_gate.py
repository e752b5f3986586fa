from dataclasses import replace

import numpy as np
import pytest

from benchmarks.learning import gate as simulation
from continual.method.gate import (
    GateOutcome,
    Side,
    Tolerance,
    choose_holdout,
    judge,
    threshold_rise,
)
from continual.method.samples import PatientTotals
from tests.continual.method.samples import sample


def side(found, false_alarms=2, patients=5, shift=0.0, red_cells=1000):
    """Each patient has 10 parasites. Those that are not found score as low as any cell."""
    cells = sample(patients)
    one = np.r_[[3] * found, [-9] * (10 - found), [1] * false_alarms, np.linspace(-1, -8, 40)][:50]
    margins = np.tile(one, patients) + shift + np.arange(50 * patients) * 1e-5
    totals = dict.fromkeys(cells.totals, PatientTotals(10, red_cells, red_cells))
    return Side(replace(cells, margins=margins, totals=totals), margins)


@pytest.mark.parametrize(
    ("active", "candidate", "outcome"),
    [
        (side(7), side(9), GateOutcome.HELPED),
        (side(8), side(8), GateOutcome.NO_BETTER),
        (side(8, patients=4), side(9, patients=4), GateOutcome.MAY_BE_CHANCE),
        (side(8, 1), side(8, 2), GateOutcome.NO_BETTER),
        (side(8, 9), side(8, 1), GateOutcome.MAY_BE_CHANCE),
        (side(8, 9, patients=50), side(8, 1, patients=50), GateOutcome.HELPED),
        (side(7, patients=2), side(9, patients=2), GateOutcome.TOO_FEW),
        (side(9, patients=2), side(8, patients=2), GateOutcome.LOOKS_WORSE),
        (side(0, patients=0), side(0, patients=0), GateOutcome.TOO_FEW),
        (side(1), side(4), GateOutcome.UNFIT),
        (side(7), side(10, 6), GateOutcome.MORE_FALSE_ALARMS),
        (side(9, 9), side(6, 0), GateOutcome.MISSES_MORE),
        (side(7), side(9, red_cells=900), GateOutcome.COUNTS_WORSE),
    ],
)
def test_a_candidate_must_do_no_harm_and_gain_beyond_chance(active, candidate, outcome):
    assert judge(active, candidate, Tolerance()) == outcome


def test_a_better_model_passes_once_its_threshold_is_raised_to_the_tolerated_false_alarms():
    active, eager = side(7), side(10, 6)
    assert threshold_rise(active, side(10), Tolerance()) == 0
    stricter = replace(eager, served=eager.served - threshold_rise(active, eager, Tolerance()))
    # 10 in use, 10 tolerated, and a standard error of 6.
    assert stricter.confusion.false_alarms == 26
    assert judge(active, stricter, Tolerance()) == GateOutcome.HELPED


def test_a_gain_in_one_patient_alone_proves_nothing():
    active = side(4, patients=3)
    lucky = np.where((active.sample.patients == 0) & active.sample.is_parasite, 3, active.served)
    assert judge(active, replace(active, served=lucky), Tolerance()) == GateOutcome.MAY_BE_CHANCE


def test_a_lost_parasite_counts_for_all_that_it_was_sampled_from():
    """The candidate gains three that were found by eye, and loses one of the sampled suspects."""
    active, first = side(7), np.tile(np.arange(50) == 0, 5)
    traded = Side(active.sample, np.where(first, -1, side(10).served))
    assert judge(active, traded, Tolerance()).status != "fail"
    totals = dict.fromkeys(range(5), PatientTotals(19, 1000, 1000))
    sampled = replace(active.sample, weights=np.where(first, 10, 1), totals=totals)
    sides = (replace(each, sample=sampled) for each in (active, traded))
    assert judge(*sides, Tolerance()) == GateOutcome.MISSES_MORE


def test_on_simulated_sites_few_promotions_lose_and_most_gains_pass():
    counts = simulation.simulate(simulation.SCENARIOS["It helps as often as it harms"], 150)
    assert counts["worse"] <= counts["promoted"] / 20
    assert counts["much better, promoted"] > counts["much better"] / 2


def test_training_patients_join_the_judges_only_as_needed_and_never_once_trained_on():
    parasites = dict.fromkeys(range(1, 11), 10)
    assert choose_holdout(parasites, range(4, 11), [], 30) == {1, 2, 3}
    assert choose_holdout(parasites, range(2, 11), [10], 30) == {1, 8, 9}
    assert len(choose_holdout(parasites, range(1, 11), [], 1000)) == 4
