import cv2
import numpy as np
import pytest

from xai.corruptions import BLUR, GAUSSIAN_NOISE, LEVELS, SALT_AND_PEPPER, corrupt

GREY = np.full((448, 448, 3), 128, np.uint8)


def corrupted(pixels, kind, level, **size):
    return corrupt(pixels, kind, level, np.random.default_rng(0), **size)


def test_noise_has_the_papers_deviation():
    assert corrupted(GREY, GAUSSIAN_NOISE, 0.1).std() == pytest.approx(25.5, rel=0.01)


def test_specks_are_whole_pixels_half_black_and_half_white():
    speckled = corrupted(GREY, SALT_AND_PEPPER, 0.2)
    for colour, share in ((0, 0.1), (128, 0.8), (255, 0.1)):
        assert (speckled == colour).all(2).mean() == pytest.approx(share, abs=0.003)


@pytest.mark.parametrize("kernel", LEVELS[BLUR][2:])
def test_blur_is_that_of_a_kernel_of_the_papers_width(kernel):
    edge = GREY.copy()
    edge[:, 200:] = 250
    expected = cv2.GaussianBlur(edge, (kernel, kernel), 0)
    assert np.abs(corrupted(edge, BLUR, kernel).astype(int) - expected).max() <= 3


@pytest.mark.parametrize(
    ("kind", "level"), [(GAUSSIAN_NOISE, 0.1), (SALT_AND_PEPPER, 0.1), (BLUR, 21)]
)
def test_a_small_cell_is_changed_as_much_as_a_large_one_that_is_then_shrunk(kind, level):
    def shrunk(pixels):
        return cv2.resize(pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)

    large = cv2.circle(GREY.copy(), (224, 224), 112, (90, 90, 90), cv2.FILLED)
    clean = shrunk(large).astype(float)
    expected = (shrunk(corrupted(large, kind, level)) - clean).std()
    change = (corrupted(shrunk(large), kind, level, cell_width=56) - clean).std()
    assert change == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("kind", LEVELS)
def test_the_original_is_left_alone(kind):
    pixels = np.random.default_rng(1).integers(256, size=(30, 40, 3), dtype=np.uint8)
    before = pixels.copy()
    result = corrupted(pixels, kind, LEVELS[kind][-1])
    assert (result.shape, result.dtype) == (pixels.shape, np.uint8)
    assert np.array_equal(pixels, before)
    assert not np.array_equal(result, before)


def test_an_unknown_corruption_is_named():
    with pytest.raises(ValueError, match="'fog' is no corruption"):
        corrupted(GREY, "fog", 1)
