import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays

from xai.attribution.maps import STRICTNESS, agreement, disagreement, stability

levels = arrays(np.uint8, (4, 4))


def spots(*places):
    values = np.zeros((8, 8), np.uint8)
    values.flat[list(places)] = 200
    return values


def test_maps_agree_where_both_stand_out_and_disagree_where_one_does():
    first, second = spots(3, 10), spots(10, 40) // 2
    assert np.flatnonzero(agreement(first, second)).tolist() == [10]
    assert np.flatnonzero(disagreement(first, second)).tolist() == [3, 40]


@settings(max_examples=30)
@given(levels, levels)
def test_comparisons_are_symmetric_and_shrink_as_k_grows(first, second):
    assert not disagreement(first, first).any()
    for compare in (agreement, disagreement):
        loose, middle, strict = (compare(first, second, k) for k in STRICTNESS)
        assert (loose >= middle).all()
        assert (middle >= strict).all()
        assert (middle == compare(second, first)).all()


def test_stability_goes_by_rank_and_a_blank_map_has_none():
    ramp = np.arange(16.0).reshape(4, 4)
    assert stability(ramp, ramp**3) == pytest.approx(1)
    assert stability(ramp, -ramp) == pytest.approx(-1)
    assert stability(ramp * 0, ramp * 0) == 0
