import cv2
import numpy as np

from diagnosis.training.sampling.augment import fade, recolour, stipple
from diagnosis.vision.lighting import WHITE

GROUND = np.full((64, 64, 3), WHITE, np.uint8)
HEALTHY = cv2.circle(GROUND.copy(), (32, 32), 24, (180, 140, 175), -1)
INFECTED = cv2.circle(HEALTHY.copy(), (28, 28), 4, (70, 30, 110), -1)
OUTSIDE = np.hypot(*(np.indices((64, 64)) - 32)) > 31


def changed(augment, pixels, *arguments):
    outcomes = [augment(np.random.default_rng(seed), pixels, *arguments) for seed in range(200)]
    kept = [each for each in outcomes if (each != pixels).any()]
    assert 30 < len(kept) < 120
    assert all((each[OUTSIDE] == WHITE).all() for each in kept)
    return kept


def test_dots_darken_cells_and_are_nearly_all_too_slight_for_a_parasite():
    def mass(pixels):
        return cv2.GaussianBlur(np.log(HEALTHY[..., 1] / pixels[..., 1]), (0, 0), 2).max()

    masses = [mass(each) for each in changed(stipple, HEALTHY, 48)]
    assert 0 < np.quantile(masses, 0.95) < 0.35 < mass(INFECTED)


def test_a_faded_parasite_is_still_darker_than_its_unchanged_cell():
    for each in changed(fade, INFECTED):
        assert (each[40, 40] == HEALTHY[40, 40]).all()
        assert 30 < each[28, 28, 1] < 120


def test_recolouring_spans_pink_to_blue_and_keeps_the_depth_of_stain():
    red, green, blue = np.array([each[40, 40] for each in changed(recolour, HEALTHY)], int).T
    assert set(green) == {140}
    assert (red - blue).min() < -25 < 25 < (red - blue).max()
