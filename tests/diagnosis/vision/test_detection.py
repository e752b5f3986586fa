import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diagnosis.vision.boxes import best_overlaps, cut_window, overlaps
from diagnosis.vision.calibration import LEAST_DETECTOR_SCORE
from diagnosis.vision.detection import Detections, estimate_cell_size, lobes, merge
from diagnosis.vision.lighting import measure_lighting
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis.smears import starter


def found(*rows):
    table = np.array(rows, float).reshape(-1, 5)
    return Detections(table[:, :4], table[:, 4])


def test_an_infected_box_scores_its_own_cell_and_not_the_neighbour():
    cells = found((0, 0, 40, 40, 0.9), (25, 0, 65, 40, 0.9))
    merged = merge(cells, found((5, 0, 45, 40, 0.8), (4, 1, 44, 41, 0.5)))
    assert merged.scores.tolist() == [0.8, LEAST_DETECTOR_SCORE]


def test_an_infected_cell_that_the_first_detector_missed_is_added_once():
    infected = found((100, 100, 160, 160, 0.7), (112, 104, 172, 164, 0.6), (300, 0, 340, 40, 0.01))
    for cells in (found((0, 0, 40, 40, 0.9)), found()):
        merged = merge(cells, infected)
        assert merged.boxes[len(cells.boxes) :].tolist() == [[100, 100, 160, 160]]
        assert merged.scores[-1] == 0.7


@given(st.integers(-30, 30), st.integers(-30, 30), st.integers(1, 30))
def test_a_window_anywhere_is_that_of_an_endless_padded_raster(left, top, extent):
    raster = np.arange(7 * 9, dtype=np.uint8).reshape(7, 9)
    padded = np.pad(raster, 60, constant_values=200)
    expected = padded[60 + top : 60 + top + extent, 60 + left : 60 + left + extent]
    assert np.array_equal(cut_window(raster, left, top, extent, 200), expected)


@given(st.integers(0, 400), st.integers(0, 400))
def test_overlaps_found_band_by_band_are_those_of_every_pair(first_count, second_count):
    rng = np.random.default_rng([first_count, second_count])
    corners = (rng.uniform(0, 600, (count, 2)) for count in (first_count, second_count))
    first, second = (np.hstack([xy, xy + rng.uniform(5, 90, xy.shape)]) for xy in corners)
    best, partners = best_overlaps(first, second)
    table = overlaps(first, second)
    assert np.array_equal(best, table.max(1, initial=0))
    assert np.array_equal(table[best > 0, partners[best > 0]], best[best > 0])


@pytest.mark.starter
def test_the_cells_of_a_very_wide_field_are_measured_from_close_up():
    """Or the whole field would be searched twice, first at a wrong scale."""
    pixels = draw_field(0, red_cells=3000, cell_size=24).pixels
    size = estimate_cell_size(starter().graphs.cells, pixels, measure_lighting(pixels))
    assert size == pytest.approx(24, rel=0.1)


def test_a_swollen_cell_whose_centre_lies_under_a_neighbour_is_kept():
    neighbour = found((40, 40, 80, 80, 0.9))
    assert len(merge(neighbour, found((0, 0, 90, 90, 0.5))).boxes) == 2
    assert len(merge(neighbour, found((25, 25, 65, 65, 0.5))).boxes) == 1


def test_a_lobed_white_cell_keeps_its_largest_box_and_its_neighbour_keeps_its_own():
    boxes = np.array([[0, 0, 30, 30], [5, 5, 65, 65], [35, 35, 65, 65], [60, 5, 120, 65]])
    assert lobes(boxes).tolist() == [True, False, True, False]
