"""Specks are likelier to be parasites in a field that has far more of them than usual."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diagnosis.vision.analysis import ARTEFACT, CLASSES, INFECTED
from diagnosis.vision.thick_objects import raise_in_crowds


def classified_as(label, count):
    return np.eye(len(CLASSES))[np.full(count, CLASSES.index(label))]


@pytest.mark.parametrize(("likely", "expected"), [(0, 0.1), (30, 0.1), (90, 0.25), (1000, 8 / 17)])
def test_a_faint_specks_odds_grow_with_the_likely_ones_round_it(likely, expected):
    scores = np.array([0.1] * 500 + [0.5] * likely)
    raised = raise_in_crowds(scores, classified_as(INFECTED, len(scores)))
    assert raised[0] == pytest.approx(expected)


def test_a_dirty_field_is_not_taken_for_a_crowded_one():
    scores = np.full(300, 0.5)
    probabilities = np.vstack([classified_as(INFECTED, 10), classified_as(ARTEFACT, 290)])
    assert raise_in_crowds(scores, probabilities) == pytest.approx(scores)


@given(st.integers(0, 1500))
def test_no_score_falls_and_none_overtakes_another(count):
    scores = np.sort(np.random.default_rng(count).uniform(0.04, 1, count))
    raised = raise_in_crowds(scores, classified_as(INFECTED, count))
    assert ((scores <= raised) & (raised <= 1)).all()
    assert (np.diff(raised) >= 0).all()
