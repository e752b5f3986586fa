import numpy as np
import pytest
from scipy.special import expit

from continual.method.recalibration import recalibrate
from diagnosis.training.calibrate import Sample
from diagnosis.vision.calibration import Calibration

PARENT = Calibration(single_cell=(0.7, 0.3), threshold=0.3, sensitivity=0.8)


def sample(parasites, apart):
    truth = np.arange(4000 + parasites) < parasites
    chance = expit(np.random.default_rng(0).normal(apart * truth - 4, 1))
    probabilities = np.column_stack([1 - chance, chance, 0 * chance, 0 * chance])
    return Sample(probabilities, np.full(len(truth), 0.003), truth, parasites)


def test_the_threshold_gives_the_false_alarm_rate():
    site = sample(400, 3)
    fitted = recalibrate([site], PARENT, 0.003)
    alarms = site.p_infected(fitted)[~site.truth] >= fitted.threshold
    assert 0.0024 <= alarms.mean() <= 0.0033
    assert fitted.single_cell == PARENT.single_cell


def test_a_clean_split_leaves_a_margin_and_never_promises_every_parasite():
    site = sample(38, 12)
    fitted = recalibrate([site], PARENT, 0.005)
    assert site.p_infected(fitted)[~site.truth].max() < fitted.threshold
    assert fitted.sensitivity == 39 / 40


def test_the_worst_site_sets_the_sensitivity():
    assert recalibrate([sample(400, 8), sample(40, 1)], PARENT, 0.005).sensitivity < 0.3


@pytest.mark.parametrize("sites", [[], [sample(5, 12)], [sample(100, -3)]])
def test_too_few_parasites_or_a_backward_classifier_keep_the_parents_fit(sites):
    fitted = recalibrate(sites, PARENT, 0.005)
    assert (fitted.fusion, fitted.threshold) == (PARENT.fusion, PARENT.threshold)
    assert fitted.sensitivity <= PARENT.sensitivity
