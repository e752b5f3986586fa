from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from continual.method import adapter_fitting
from continual.method.samples import Decided
from diagnosis.vision.adapter import COLOUR_FEATURES, Adapter, Candidates
from diagnosis.vision.calibration import Calibration
from diagnosis.vision.crops import CROP
from tests.continual.method.samples import sample

THRESHOLD = -1.8


def fit(cells):
    return adapter_fitting.fit(cells, THRESHOLD)


@pytest.mark.parametrize("wrong", [0, 0.1])
def test_an_adapter_finds_more_on_new_patients_with_no_more_false_alarms(wrong):
    own, new = sample(patients=6), sample(seed=1)
    slips = np.random.default_rng(0).random(len(own.decided)) < wrong
    own = replace(own, decided=np.where(own.is_parasite ^ slips, 2, 1))
    adapted, alone = new.calls(new.adapted(fit(own).adapter, THRESHOLD)), new.calls(new.margins)
    assert adapted.found > 0.85 * new.parasites > alone.found
    assert adapted.false_alarms <= 1.5 * adapter_fitting.FALSE_ALARM_RATE * new.red_cells


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_a_few_patients_do_not_cost_the_bundles_clear_finds_on_a_patient_unlike_them(seed):
    """The later patients' parasites lack the features that told those of the first three."""
    adapter = fit(sample(patients=3, parasites=20, seed=seed)).adapter
    later = sample(seed=1, apart=6, signal=0)
    adapted, alone = later.calls(later.adapted(adapter, THRESHOLD)), later.calls(later.margins)
    assert adapted.found == alone.found == later.parasites


@pytest.mark.parametrize("cells", [sample(parasites=0), sample(1, 50), sample(3, 3)])
def test_few_parasites_or_one_patient_give_no_adapter(cells):
    assert (fit(cells).outcome, fit(cells).adapter) == ("too_few", None)


@pytest.mark.parametrize("seed", range(4))
def test_scrambled_labels_give_no_adapter(seed):
    cells = sample(seed=seed)
    scrambled = replace(cells, decided=np.random.default_rng(seed).permutation(cells.decided))
    assert fit(scrambled).adapter is None


def test_a_bundle_that_is_already_right_is_left_alone():
    cells = sample(patients=8)
    assert fit(replace(cells, margins=np.where(cells.is_parasite, 3.0, -3.0))).adapter is None


@pytest.mark.parametrize(
    ("gained", "lost", "expected"),
    [([], [], False), ([0], [], True), ([0], [1], False), ([0, 1], [3], False), ([3], [], True)],
)
def test_a_refit_must_gain_on_the_adapter_in_use_and_not_lose_on_newer_patients(
    gained, lost, expected
):
    """Each listed patient has one parasite that only one side finds. Patient 3 is the newer."""
    cells = sample()
    served, refit = (np.where(cells.is_parasite, 1.0, -1.0) for _ in range(2))
    for margins, missed in ((served, gained), (refit, lost)):
        margins[[np.argmax(cells.patients == patient) for patient in missed]] = -1
    found = adapter_fitting.Fit("better", refit, holdout=cells.totals)
    assert adapter_fitting.improves_on(cells, found, served, [3]) == expected


def test_a_stricter_fit_serves_as_strictly_as_it_is_judged():
    cells = sample()
    found = fit(cells)
    stricter = found.stricter(1.5)
    served = (cells.adapted(each.adapter, THRESHOLD) for each in (found, stricter))
    assert np.subtract(*served) == pytest.approx(found.held_out - stricter.held_out, abs=1e-4)
    assert found.held_out - stricter.held_out == pytest.approx(1.5)


def test_what_holds_only_within_a_patient_is_not_taken_for_a_gain():
    """Each patient's parasites stand out in features of their own, which a fit can memorise."""
    cells = sample(signal=0)
    for patient in cells.totals:
        rows = cells.is_parasite & (cells.patients == patient)
        cells.features[rows, 8 * patient : 8 * patient + 8] += 4
    assert fit(cells).adapter is None


def test_a_cell_that_nobody_saw_is_no_label():
    """A third of the parasites go unseen. Taken as healthy, they would be learnt as such."""
    cells = sample(parasites=15)
    unseen = cells.is_parasite & (cells.label_ids % 3 == 0)
    cells.features[unseen, 20:30] += 3
    scores = {}
    for kind in (Decided.NOT_SEEN, Decided.NO_PARASITE):
        given = replace(cells, decided=np.where(unseen, kind, cells.decided))
        held_out = fit(given).held_out
        scores[kind] = held_out[unseen].mean() - held_out[~cells.is_parasite].mean()
    assert scores[Decided.NOT_SEEN] > scores[Decided.NO_PARASITE] + 1


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.floats(-20, 20))
def test_no_adapter_hides_a_cell_that_the_bundle_shows(seed, bias):
    rng, count, calibration = np.random.default_rng(seed), 60, Calibration()
    seen = SimpleNamespace(
        boxes=rng.random((count, 4)),
        probabilities=rng.dirichlet([1, 0.2, 0.1, 0.1], count),
        detector_scores=rng.random(count),
        stained=np.zeros(count, bool),
        features=rng.random((count, 8)),
        crops=rng.integers(0, 256, (count, CROP, CROP, 3), np.uint8),
    )
    adapter = Adapter(rng.normal(0, 3, 8 + COLOUR_FEATURES), rng.normal(1, 2), bias)
    adapted = adapter.p_infected(seen, Candidates.of(seen, calibration), calibration)
    alone = calibration.p_infected(seen.probabilities, seen.detector_scores)
    assert (adapted[alone >= calibration.doubt_threshold] >= calibration.doubt_threshold).all()


def test_parasites_that_stand_cleanly_apart_cost_no_false_alarm():
    own, new = (sample(seed=seed, signal=12, apart=0, others=10) for seed in (0, 1))
    for cells in (own, new):
        cells.margins[:] = -1
    calls = new.calls(new.adapted(fit(own).adapter, THRESHOLD))
    assert (calls.found, calls.false_alarms) == (new.parasites, 0)
