import cv2
import numpy as np
import pytest

from diagnosis.training.data.scenes import PHOTO, Scene
from diagnosis.training.synthesis.edge_rings import find_edge, lift_edge_rings
from diagnosis.vision.lighting import WHITE


def scene(*cells):
    """A row of red cells, each with a label and perhaps a dot this far to the right of centre."""
    pixels = np.full((100, 100 * len(cells), 3), WHITE, np.uint8)
    for index, (_, dot) in enumerate(cells):
        cv2.circle(pixels, (100 * index + 50, 50), 24, (190, 140, 160), cv2.FILLED)
        if dot is not None:
            cv2.circle(pixels, (100 * index + 50 + dot, 50), 3, (110, 40, 120), cv2.FILLED)
    boxes = np.array([[100 * i + 26, 26, 100 * i + 74, 74] for i in range(len(cells))], float)
    labels = np.array([label for label, _ in cells], "U12")
    return Scene(PHOTO, pixels, boxes, labels, np.full(len(cells), ""), pixels[..., 0] * 0)


def test_only_a_ring_on_the_edge_is_lifted_and_its_cell_stays_behind():
    (ring,) = lift_edge_rings([scene(("infected", 22), ("infected", 5), ("uninfected", 22))])
    assert ring[12, 12, 1] < 0.5 * WHITE
    assert (ring[..., 1] < 0.9 * WHITE).sum() < 70


@pytest.mark.parametrize("angle", [0, 1, 4])
def test_the_edge_is_found_unless_a_neighbour_touches_it(angle):
    field, heading = scene(("uninfected", None)), np.array([np.cos(angle), np.sin(angle)])
    assert find_edge(field.pixels, field.boxes[0], angle) == pytest.approx(50 + 24 * heading, abs=2)
    cv2.circle(field.pixels, (50 + 46 * heading).astype(int).tolist(), 24, (190, 140, 160), -1)
    assert find_edge(field.pixels, field.boxes[0], angle) is None
