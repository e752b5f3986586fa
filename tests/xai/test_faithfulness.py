import numpy as np
import pytest

from xai.faithfulness import PATCHES, area, curves, random_curves, ranked_patches

BLANK = np.zeros((224, 224, 3), np.uint8)
# One patch, in the third row and the sixth column, is all that the classifier looks at.
CELL = BLANK.copy()
CELL[32:48, 80:96] = 255


def confidence(batch):
    return batch[:, 32:48, 80:96].mean((1, 2, 3)) / 255


def traced(saliency, steps=PATCHES):
    order = ranked_patches(saliency, np.random.default_rng(0))
    return curves(confidence, CELL, BLANK, order, steps)


def test_a_map_that_points_at_the_cause_moves_the_call_with_its_first_patch():
    insertion, deletion = traced(CELL[..., 0])
    assert insertion.tolist() == [0] + [1] * PATCHES
    assert deletion.tolist() == [1] + [0] * PATCHES


def test_a_map_that_points_away_is_worse_than_random_orders():
    rng = np.random.default_rng(0)
    random = area(random_curves(confidence, CELL, BLANK, rng, 14))
    wrong = area(traced(255 - CELL[..., 0], 14))
    assert wrong.tolist() == pytest.approx([1 / 28, 27 / 28])
    assert 0.2 < random[0] < 0.8
    assert random.sum() == pytest.approx(1)


def test_ties_are_not_taken_in_reading_order():
    orders = [ranked_patches(np.zeros((64, 64)), np.random.default_rng(seed)) for seed in (0, 1)]
    assert sorted(orders[0]) == list(range(PATCHES))
    assert orders[0].tolist() != orders[1].tolist()


def test_patches_cover_a_picture_that_they_do_not_divide():
    white, black = np.ones((64, 50, 3), np.uint8), np.zeros((64, 50, 3), np.uint8)
    shown, left = curves(lambda batch: batch.mean((1, 2, 3)), white, black, np.arange(PATCHES), 7)
    assert (shown[0], shown[-1]) == (0, 1)
    assert shown + left == pytest.approx(1)
