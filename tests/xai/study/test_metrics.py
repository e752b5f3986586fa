import numpy as np
import pytest
from scipy.special import logit

from xai.study.metrics import over_folds, score, t_interval, with_ensemble

INFECTED = np.array([True] * 4 + [False] * 6)


def test_each_metric_on_a_table_worked_by_hand():
    probabilities = np.array([0.9, 0.9, 0.9, 0.3, 0.9, 0.7, 0.1, 0.1, 0.1, 0.1])
    assert score(INFECTED, logit(probabilities)) == pytest.approx(
        {
            "accuracy": 7 / 10,
            "f1": (6 / 9 + 8 / 11) / 2,
            "auc": (3 * 5.5 + 4) / 24,
            "sensitivity": 3 / 4,
            "specificity": 4 / 6,
            "ppv": 3 / 5,
            "npv": 4 / 5,
            "calibration_error": (4 * 0.15 + 0.7 + 0.7 + 4 * 0.1) / 10,
            "brier": (7 * 0.01 + 2 * 0.49 + 0.81) / 10,
        }
    )


def test_a_model_that_finds_nothing_has_no_ppv():
    summary = over_folds([score(INFECTED, np.full(10, sign)) for sign in (-1.0, 1.0)])
    assert summary["ppv"] is None
    assert summary["accuracy"]["folds"] == [0.6, 0.4]


def test_the_t_interval_is_the_papers_for_its_resnet():
    folds = 0.9614 + 0.0037 * np.array([-1, -1, 0, 1, 1])
    assert t_interval(folds)["interval"] == pytest.approx([0.9568, 0.9660], abs=5e-5)
    assert t_interval([1, 1, 0.9])["interval"][1] == 1


def test_the_ensemble_averages_logits_where_every_model_has_one():
    margins = {"a": np.array([9, 1.0]), "b": np.array([-1, 1.0]), "c": np.array([-2, np.nan])}
    np.testing.assert_array_equal(with_ensemble(margins)["Ensemble"], [2, np.nan])
    assert list(with_ensemble({"a": margins["a"]})) == ["a"]
