import numpy as np
import pytest

from xai.study.comparison import paired_bootstrap, patient_bootstrap, rank_tests


def always_in_order(folds):
    return {name: 0.9 - rank * np.linspace(0.01, 0.02, folds) for rank, name in enumerate("abcd")}


def test_five_folds_cannot_make_wilcoxon_significant():
    tests = rank_tests(always_in_order(5), 0.01)
    assert tests["friedman"] == pytest.approx({"statistic": 15, "p": 0.001817}, abs=1e-6)
    assert tests["threshold"] == pytest.approx(0.01 / 6)
    assert {(pair["p"], pair["differ"]) for pair in tests["wilcoxon"]} == {(0.0625, False)}
    assert tests["least_possible_p"] == 0.0625


def test_twelve_folds_can():
    assert all(pair["differ"] for pair in rank_tests(always_in_order(12), 0.01)["wilcoxon"])


def test_models_that_tie_in_every_fold_do_not_differ():
    tests = rank_tests({name: [1.0] * 5 for name in "abc"}, 0.01)
    assert [tests["friedman"]["p"], *(pair["p"] for pair in tests["wilcoxon"])] == [1] * 4


def test_the_bootstrap_redraws_patients_and_not_cells():
    patients = np.repeat(np.arange(40), 50)
    in_one_patient, in_every_patient = patients == 0, np.arange(2000) % 40 == 0
    lucky = patient_bootstrap(in_one_patient, patients, 0)
    real = patient_bootstrap(in_every_patient, patients, 0)
    assert lucky["mean"] == real["mean"] == 0.025
    assert lucky["p"] == pytest.approx(2 * (39 / 40) ** 40, abs=0.02)
    assert real["p"] < 0.001


def test_a_pair_is_compared_on_the_cells_that_both_scored():
    infected, patients = np.ones(400, bool), np.arange(400) // 10
    # Right on the cells that the subset holds, and wrong on all others.
    whole = np.tile([1.0, -1.0], 200)
    margins = {"whole": whole, "subset": np.tile([1, np.nan], 200), "best": np.ones(400)}
    pairs = paired_bootstrap(infected, margins, patients, 0.01, 0)["pairs"]
    assert [(pair["cells"], pair["mean"], pair["differ"]) for pair in pairs] == [
        (200, 0, False),
        (400, -0.5, True),
        (200, 0, False),
    ]
