from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diagnosis.training.labels.fields import LabelledCell, LabelledField
from diagnosis.training.slide_rule import calibrate_slides
from diagnosis.vision.analysis import Analysis, Cell
from diagnosis.vision.calibration import Calibration
from diagnosis.vision.slide_call import Counts, SlideRule

RULE = SlideRule.of("thin", ((0.004, 0.6), (0.0002, 1)), 0.8)


def healthy(rng, patients, mean, spread, cells):
    rates = rng.gamma(spread**-2, mean * spread**2, patients)
    suspects = rng.poisson(rates * cells)
    return [Counts(int(n), int(rng.binomial(n, 0.05)), cells) for n in suspects]


@pytest.mark.parametrize(("mean", "spread"), [(0.001, 0.5), (0.004, 0.6), (0.02, 1.0)])
@pytest.mark.parametrize("cells", [500, 20_000])
def test_nine_in_ten_healthy_patients_are_cleared_however_much_blood_is_seen(mean, spread, cells):
    rng = np.random.default_rng(0)
    rule = RULE.refitted(healthy(rng, 60, mean, spread, 3000))
    calls = [rule.call(each).outcome for each in healthy(rng, 500, mean, spread, cells)]
    assert calls.count("none_seen") >= 450


def test_the_same_suspects_are_positive_in_little_blood_and_not_in_much():
    assert RULE.call(Counts(10, 0, 400)).outcome == "positive"
    assert RULE.call(Counts(10, 0, 4000)) == ("none_seen", 0)


def test_a_few_strong_suspects_are_enough():
    assert RULE.call(Counts(3, 0, 500)).outcome == "none_seen"
    assert RULE.call(Counts(3, 2, 500)).outcome == "positive"


def test_the_density_allows_for_false_alarms_and_misses():
    # 4 of the 84 are false alarms, and the other 80 are four fifths of 100 in 1,000 cells.
    assert RULE.call(Counts(84, 60, 1000)).per_ul == pytest.approx(500_000, abs=1)
    assert RULE.call(Counts(84, 60, 1000), 2_500_000).per_ul == pytest.approx(250_000, abs=1)


def test_a_thick_film_with_no_white_cell_has_no_density():
    assert SlideRule.of("thick", (), 0.7).call(Counts(300, 100, 0)) == ("positive", None)


@given(st.integers(0, 300), st.integers(0, 300), st.integers(300, 50_000))
def test_one_more_suspect_never_clears_a_slide_or_lowers_its_density(weak, strong, cells):
    before = RULE.call(Counts(weak + strong, strong, cells))
    for extra in (0, 1):
        assert RULE.call(Counts(weak + strong + 1, strong + extra, cells)).per_ul >= before.per_ul


def test_a_bundle_is_fitted_on_false_alarms_and_not_on_parasites():
    def field(patient, parasites, false_alarms):
        boxes = [(20 * n, 0, 20 * n + 10, 10) for n in range(200)]
        labels = ["infected"] * (parasites + false_alarms) + ["uninfected"] * 200
        cells = tuple(Cell(box, name, 0.5, 0, 0) for box, name in zip(boxes, labels, strict=False))
        marks = tuple(LabelledCell(box, "infected") for box in boxes[:parasites])
        return LabelledField(Path(), patient, marks), Analysis(4000, 10, "drawn", cells, ())

    def fitted(parasites):
        rows = [field(f"P{number}", parasites, 4) for number in range(36)]
        return calibrate_slides(Calibration(), rows).false_alarms[0][0]

    assert fitted(0) == fitted(30) == pytest.approx(0.02, rel=0.1)
