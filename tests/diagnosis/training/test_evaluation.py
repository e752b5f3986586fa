from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diagnosis.training.calibrate import Sample, calibrate_fields
from diagnosis.training.labels.fields import LabelledCell, LabelledField
from diagnosis.training.metrics.evaluation import (
    Confusion,
    FieldScore,
    count_calls,
    rate,
    score_field,
    summarise_fields,
    summarise_set,
)
from diagnosis.vision.analysis import Analysis, Cell


def box(x):
    return (x, 0, x + 40, 40)


def field(*cells, count=None):
    return LabelledField(Path(), "", tuple(LabelledCell(*cell) for cell in cells), count)


def calls(*places):
    return np.array([box(x) for x in places]).reshape(-1, 4)


def test_each_kind_of_call_is_counted():
    truth = field(
        (box(0), "infected"),
        (box(100), "infected"),
        (box(200), "unsure"),
        (box(300), "white_cell"),
        *[(box(x), "uninfected") for x in range(400, 1400, 100)],
    )
    # Twice on one parasite, then on the unsure cell, the white cell, a healthy cell and nothing.
    assert count_calls(truth, calls(2, 9, 200, 300, 400, 5000)) == Confusion(1, 1, 4, 6)


def test_points_and_a_count_serve_as_labels():
    truth = field(((20, 20, 20, 20), "infected"), ((520, 20, 520, 20), "infected"), count=200)
    assert count_calls(truth, calls(0, 100)) == Confusion(1, 1, 1, 197)


@given(st.lists(st.integers(0, 300), max_size=6), st.lists(st.integers(0, 300), max_size=6))
def test_every_parasite_and_every_call_is_counted_once(parasites, called):
    counts = count_calls(field(*[(box(x), "infected") for x in parasites]), calls(*called))
    assert counts.found + counts.missed == len(parasites)
    assert counts.found + counts.false_alarms == len(called)


def analysis(*cells):
    return Analysis(900, 40, "", tuple(Cell(box(x), *call, 0, 0) for x, *call in cells), ())


def test_where_only_parasites_are_marked_the_other_found_cells_are_healthy():
    marks = field(*[((x, 18, x + 4, 22), "infected") for x in (8, 28, 118, 218, 818)])
    found = analysis(
        (0, "infected", 0.9),
        (100, "white_cell", 0),
        (200, "uninfected", 0),
        (300, "infected", 0.9),
        *[(x, "uninfected", 0) for x in range(400, 800, 50)],
    )
    score = score_field(marks, found, 0.1)
    # The first cell holds two parasites, and is one infected cell.
    assert score.cells == Confusion(found=1, missed=3, false_alarms=1, cleared=6)
    assert score.shown.found == 2
    assert score.count_error is None


def test_where_nothing_is_marked_every_suspect_is_a_false_alarm():
    found = analysis((0, "infected", 0.9), (100, "uninfected", 0), (200, "white_cell", 0))
    assert score_field(field(), found, 0.1).cells == Confusion(0, 0, 1, 1)


def test_a_lab_with_no_parasites_moves_the_threshold():
    def sample(infected, truth):
        probabilities = np.column_stack([1 - infected, infected, *np.zeros((2, len(truth)))])
        return Sample(probabilities, np.full(len(truth), 0.01), truth, truth.sum())

    spread = np.linspace(0.01, 0.99, 400)
    labs = [sample(spread, spread > 0.6), sample(spread * 0.8, spread > 1)]
    rates = [
        (labs[1].p_infected(each) > each.threshold).mean()
        for each in (calibrate_fields(labs[:1], 0.01, 0.05), calibrate_fields(labs, 0.01, 0.05))
    ]
    assert rates[0] > 0.2
    assert rates[1] == pytest.approx(0.02, abs=0.005)


def test_intervals_are_wilsons_and_nothing_is_undefined():
    assert rate(16, 19)["interval"] == pytest.approx([0.6243, 0.9448], abs=1e-4)
    assert rate(0, 0)["value"] is None


def test_one_call_makes_an_image_positive_and_count_errors_do_not_cancel():
    counts = [Confusion(1, 2, 0, 9), Confusion(0, 0, 1, 9), Confusion(0, 0, 0, 9)]
    report = summarise_fields(
        [FieldScore(c, c, error, False) for c, error in zip(counts, (0.1, -0.1, None), strict=True)]
    )
    assert report["cell"]["sensitivity"]["value"] == pytest.approx(1 / 3)
    assert report["image"]["sensitivity"]["value"] == 1
    assert report["image"]["specificity"]["value"] == 0.5
    assert report["count_error"] == pytest.approx(0.1)


def test_a_white_cell_or_platelet_that_is_called_infected_is_counted():
    truth = field(
        (box(0), "infected"), (box(5), "artefact"), (box(100), "artefact"), (box(200), "white_cell")
    )
    cells = tuple(Cell(box(x), "infected", 1, 1, 1, guess="ring") for x in (0, 100))
    report = summarise_set([score_field(truth, Analysis(300, 40, "", cells, ()), 0.1)])
    called = {label: (r["count"], r["total"]) for label, r in report["called_infected"].items()}
    assert called == {"white_cell": (0, 1), "artefact": (1, 2)}
    assert report["guesses"]["artefact"] == {"ring": 1, "not_found": 1}


def test_spared_cells_stay_below_both_thresholds_however_many_they_are():
    infected = np.concatenate([np.linspace(0.5, 0.99, 20), np.full(5, 0.1), np.zeros(2000)])
    probabilities = np.column_stack([1 - infected, infected, *np.zeros((2, len(infected)))])
    sample = Sample(probabilities, np.full(len(infected), 0.01), infected >= 0.5, 20)
    calibration = calibrate_fields([sample], 0.005, 0.035)
    assert (sample.p_infected(calibration) >= calibration.doubt_threshold).sum() == 25


def test_calibration_gives_true_probabilities_and_the_false_alarm_rate_asked_for():
    rng = np.random.default_rng(0)

    def sample():
        truth = rng.random(60_000) < 0.02
        overconfident = 1 / (1 + np.exp(-2 * (rng.normal(size=len(truth)) + 3 * truth - 1)))
        probabilities = np.column_stack(
            [1 - overconfident, overconfident, *np.zeros((2, len(truth)))]
        )
        # A tenth of the infected cells were never detected.
        return Sample(probabilities, rng.random(len(truth)), truth, round(truth.sum() / 0.9))

    calibration, fresh = calibrate_fields([sample()], 0.01, 0.05), sample()
    probabilities = fresh.p_infected(calibration)
    assert probabilities.sum() == pytest.approx(fresh.truth.sum(), rel=0.08)
    assert (probabilities[~fresh.truth] >= calibration.threshold).mean() == pytest.approx(
        0.01, rel=0.2
    )
    assert (probabilities[~fresh.truth] >= calibration.doubt_threshold).mean() == pytest.approx(
        0.05, rel=0.1
    )
    assert calibration.sensitivity == pytest.approx(0.75 * 0.9, abs=0.04)
