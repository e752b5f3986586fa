import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from diagnosis.vision.near_duplicates import CellPattern
from diagnosis.vision.synthetic import draw_field


def drawn(seed, count=150):
    cells = draw_field(seed, red_cells=count, cell_size=16).cells
    return np.array([cell.box for cell in cells], float)


BOXES = drawn(0)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(0, 6.3), st.floats(0.5, 2), st.booleans(), st.integers(0, 1000))
def test_a_retake_is_known_however_it_is_turned_zoomed_mirrored_or_moved(angle, zoom, mirror, seed):
    rng = np.random.default_rng(seed)
    places = (BOXES[:, :2] + BOXES[:, 2:]) / 2
    seen = (places[:, 0] > places[:, 0].max() / 5) & (rng.random(len(places)) > 0.04)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    places = (places + rng.normal(0, 0.3, places.shape)) @ turn * (-1 if mirror else 1, 1) + 500
    reach = (BOXES[:, 2:] - BOXES[:, :2]) / 2
    retake = rng.permutation(np.hstack([places - reach, places + reach])[seen]) * zoom
    assert CellPattern.of(retake).repeats(CellPattern.of(BOXES))


def test_other_fields_are_not_retakes_even_with_their_cells_on_one_lattice():
    fields = [CellPattern.of(drawn(seed, count)) for seed in range(12) for count in (12, 40)]
    assert not any(a.repeats(b) for a, b in itertools.combinations(fields, 2))


def test_the_next_field_along_is_not_a_retake_for_sharing_an_edge():
    x, width = BOXES[:, 0], BOXES[:, 0].max()
    left, right = BOXES[x < 0.55 * width], BOXES[x > 0.45 * width]
    assert not CellPattern.of(left).repeats(CellPattern.of(right))


def test_too_few_cells_or_cells_in_one_spot_match_nothing():
    for boxes in (np.empty((0, 4)), BOXES[:5], np.tile(BOXES[0], (30, 1))):
        assert not CellPattern.of(boxes).repeats(CellPattern.of(boxes))
        assert not CellPattern.of(BOXES).repeats(CellPattern.of(boxes))
