from dataclasses import replace

import numpy as np
import pytest

from continual.method.gate import Side, SiteOutcome, Tolerance, choose_judges, judge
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
    ("active", "candidate", "finding"),
    [
        (side(7), side(9), SiteOutcome.HELPED),
        (side(8), side(8), SiteOutcome.NO_BETTER),
        (side(8, patients=4), side(9, patients=4), SiteOutcome.MAY_BE_CHANCE),
        (side(7, patients=2), side(9, patients=2), SiteOutcome.TOO_FEW),
        (side(9, patients=2), side(8, patients=2), SiteOutcome.LOOKS_WORSE),
        (side(0, patients=0), side(0, patients=0), SiteOutcome.TOO_FEW),
        (side(1), side(4), SiteOutcome.UNFIT),
        (side(7), side(10, 6), SiteOutcome.MORE_FALSE_ALARMS),
        (side(9, 9), side(6, 0), SiteOutcome.MISSES_MORE),
        (side(7), side(9, red_cells=900), SiteOutcome.COUNTS_WORSE),
    ],
)
def test_a_candidate_must_do_no_harm_and_gain_beyond_chance(active, candidate, finding):
    assert judge(active, candidate, Tolerance()) == finding


def test_the_same_model_with_another_threshold_has_learnt_nothing():
    assert judge(side(8, 0, shift=-4), side(8, 0), Tolerance()) == SiteOutcome.NO_BETTER


def test_training_patients_join_the_judges_only_as_needed_and_never_once_trained_on():
    parasites = dict.fromkeys(range(1, 11), 10)
    assert choose_judges(parasites, range(4, 11), [], 30) == {1, 2, 3}
    assert choose_judges(parasites, range(2, 11), [10], 30) == {1, 8, 9}
    assert len(choose_judges(parasites, range(1, 11), [], 1000)) == 4
