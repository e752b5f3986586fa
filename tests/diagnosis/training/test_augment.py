import cv2
import numpy as np
import pytest

from diagnosis.training.sampling.augment import recolour, stipple, transfer_stain
from diagnosis.vision.lighting import WHITE

GROUND = np.full((64, 64, 3), WHITE, np.uint8)
HEALTHY = cv2.circle(GROUND.copy(), (32, 32), 24, (180, 140, 175), -1)
INFECTED = cv2.circle(HEALTHY.copy(), (28, 28), 4, (70, 30, 110), -1)
CELL_COLOUR = np.log(WHITE / HEALTHY[32, 32]).astype(np.float32)
OUTSIDE = np.hypot(*(np.indices((64, 64)) - 32)) > 31


def changed(augment, pixels, *arguments):
    outcomes = [augment(np.random.default_rng(seed), pixels, *arguments) for seed in range(200)]
    kept = [each for each in outcomes if (each != pixels).any()]
    assert 30 < len(kept) < 150
    assert all((each[OUTSIDE] == WHITE).all() for each in kept)
    return kept


def test_dots_darken_cells_and_are_nearly_all_too_slight_for_a_parasite():
    def mass(pixels):
        return cv2.GaussianBlur(np.log(HEALTHY[..., 1] / pixels[..., 1]), (0, 0), 2).max()

    masses = [mass(each) for each in changed(stipple, HEALTHY, 48)]
    assert 0 < np.quantile(masses, 0.95) < 0.35 < mass(INFECTED)


def test_a_stain_transfer_gives_the_cell_its_new_colour_and_keeps_the_parasite_over_it():
    wanted = np.array([0.6, 0.5, 0.2])
    before, after = INFECTED.astype(float), transfer_stain(INFECTED, CELL_COLOUR, wanted)
    assert after[40, 40] == pytest.approx(WHITE * np.exp(-wanted), abs=1)
    assert after[28, 28] / after[40, 40] == pytest.approx(before[28, 28] / before[40, 40], abs=0.01)


def test_recolouring_spans_pink_to_blue_and_leaves_the_parasite_darker_than_its_cell():
    outcomes = np.array(changed(recolour, INFECTED, CELL_COLOUR), int)
    red, green, blue = outcomes[:, 40, 40].T
    assert set(green) == {140}
    assert (red - blue).min() < -25 < 25 < (red - blue).max()
    assert outcomes[:, 28, 28, 1].max() < 110
