from itertools import combinations

import cv2
import numpy as np
import pytest

from diagnosis.vision.images import Picture
from diagnosis.vision.landmarks import Landmarks, transform
from diagnosis.vision.photo_index import LATEST, MOST_LAYERS, MOST_VOTED, PhotoIndex
from diagnosis.vision.registration import register, register_shift
from diagnosis.vision.synthetic import draw_field
from diagnosis.vision.thick_synthetic import draw_thick_field

THIN = draw_field(1, red_cells=700, cell_size=24, platelets=40).pixels
THICK = draw_thick_field(1, parasites=20).pixels
WIDTH, HEIGHT = 480, 360
MIDDLE = np.array([[WIDTH / 2, HEIGHT / 2]])


def landmarks(pixels):
    return Landmarks.unpack(Landmarks.of(Picture.of(np.ascontiguousarray(pixels))).pack())


def view(film, left, top):
    return film[top : top + HEIGHT, left : left + WIDTH]


def overlaps(ours, others):
    index = PhotoIndex()
    index.add(enumerate(others))
    return index.overlaps(ours, range(len(others)), len(others), others.__getitem__, lambda key: {})


@pytest.mark.parametrize("film", [THIN, THICK], ids=["thin", "thick"])
@pytest.mark.parametrize("share", [0.15, 0.5, 1])
def test_a_moved_stage_is_followed_through_a_change_of_light(film, share):
    left = round(WIDTH * (1 - share))
    later = cv2.convertScaleAbs(view(film, left, 7), alpha=0.7)
    (matrix,) = overlaps(landmarks(later), [landmarks(view(film, 0, 0))]).values()
    assert transform(np.array([[20, 100]]), matrix)[0] == pytest.approx((20 + left, 107), abs=2)


@pytest.mark.parametrize("film", [THIN, THICK], ids=["thin", "thick"])
@pytest.mark.parametrize(("degrees", "zoom", "flip"), [(90, 1, 1), (25, 1.5, 1), (0, 1, -1)])
def test_a_turned_zoomed_or_mirrored_photo_is_recognised(film, degrees, zoom, flip):
    move = cv2.getRotationMatrix2D((WIDTH / 2 + 80, HEIGHT / 2 + 80), degrees, zoom) - [0, 0, 80]
    later = cv2.warpAffine(film, move, (WIDTH, HEIGHT))[:, ::flip]
    (matrix,) = overlaps(landmarks(later), [landmarks(view(film, 0, 0))]).values()
    assert transform(MIDDLE, matrix) == pytest.approx(MIDDLE + 80, abs=3)


def through_eyepiece(pixels):
    """A disc with pincushion distortion, and with dust and a pointer that never move."""
    y, x = np.mgrid[-180:180, -180:180].astype(np.float32)
    radii = (x * x + y * y) / 180**2
    seen = cv2.remap(pixels, x * (1 - 0.05 * radii) + 180, y * (1 - 0.05 * radii) + 180, 1)
    for place in np.random.default_rng(0).integers(40, 320, (25, 2)).tolist():
        cv2.circle(seen, place, 3, (40, 40, 40), -1)
    cv2.line(seen, (180, 180), (180, 360), (0, 0, 0), 3)
    return landmarks(seen * (radii < 1)[..., None])


def test_what_is_fixed_in_the_eyepiece_neither_makes_a_match_nor_hides_one():
    first, moved, other = (through_eyepiece(THICK[100:, left:]) for left in (0, 120, 600))
    middle = np.array([[120, 180]])
    assert transform(middle, register(moved, first)) == pytest.approx(middle + (120, 0), abs=5)
    assert overlaps(other, [first]) == {}


def test_different_fields_are_never_taken_for_the_same():
    drawn = [draw_field(seed, red_cells=n, cell_size=24) for seed in range(5) for n in (12, 150)]
    drawn += [draw_thick_field(seed) for seed in range(3)]
    for one, other in combinations([landmarks(each.pixels) for each in drawn], 2):
        assert register(one, other) is None
        assert register_shift(one, other) is None


@pytest.mark.parametrize("shape", [(64, 64), (64, 3000), (700, 900)])
@pytest.mark.parametrize("level", [0, 200, 255])
def test_a_blank_photo_matches_nothing(shape, level):
    blank = landmarks(np.full((*shape, 3), level, np.uint8))
    assert overlaps(blank, [blank, landmarks(THIN), Landmarks.none(*shape)]) == {}


def test_going_back_is_recognised_without_trying_every_photo():
    earlier = [landmarks(view(THIN, 0, 0))]
    earlier += [landmarks(draw_field(n, red_cells=40, cell_size=24).pixels) for n in range(10, 50)]
    index, tried = PhotoIndex(), []
    for key, each in enumerate(earlier):
        index.add([(key, each)])

    def load(key):
        tried.append(key)
        return earlier[key]

    found = index.overlaps(landmarks(view(THIN, 200, 100)), range(41), 41, load, lambda key: {})
    assert list(found) == [0]
    assert len(tried) <= LATEST + MOST_VOTED + 7


def test_a_stage_that_stands_still_is_linked_to_only_so_many_photos():
    photo, index, keys = landmarks(view(THIN, 0, 0)), PhotoIndex(), range(40)
    index.add((key, photo) for key in keys)
    neighbours = dict.fromkeys(keys, np.eye(3))
    found = index.overlaps(photo, keys, 40, lambda key: photo, lambda key: neighbours)
    assert MOST_LAYERS <= len(found) <= MOST_LAYERS + LATEST + MOST_VOTED
