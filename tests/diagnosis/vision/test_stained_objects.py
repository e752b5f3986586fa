from dataclasses import replace

import cv2
import numpy as np
import pytest

from diagnosis.vision.analysis import CLASSES
from diagnosis.vision.boxes import centres, contain
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.calibration import Calibration
from diagnosis.vision.detection import Detections, add_stained_objects
from diagnosis.vision.images import Picture
from diagnosis.vision.lighting import WHITE
from diagnosis.vision.pipeline import MOST_UNEXPLAINED, Analyser, Observation
from diagnosis.vision.stained_objects import find_stained_objects

CALIBRATION = Calibration(threshold=0.3, doubt_threshold=0.02)


def paint(density, x, y, axes, colour):
    mask = cv2.ellipse(np.zeros(density.shape[:2]), (x, y), axes, 0, 0, 360, 1, -1)
    density += mask[..., None] * colour


@pytest.mark.parametrize("cell", [(0.15, 0.5, 0.3), (0.55, 0.5, 0.25)], ids=["pink", "blue"])
def test_a_crescent_is_found_and_overlapping_cells_and_platelets_are_not(cell):
    density = np.zeros((300, 400, 3))
    for x in (40, 100, 160, 220, 280, 300):
        paint(density, x, 50, (24, 24), cell)
    paint(density, 100, 200, (35, 9), (1.3, 1.2, 0.4))
    paint(density, 300, 200, (6, 6), (1.3, 1.2, 0.4))
    found = find_stained_objects((WHITE * np.exp(-density)).astype(np.uint8))
    assert centres(found) == pytest.approx(np.array([[100, 200]]), abs=3)


def test_stain_marks_the_cell_that_holds_it_or_gets_a_box_of_its_own():
    cells = Detections(np.array([[0, 0, 48, 48], [60, 0, 108, 48.0]]), np.zeros(2))
    objects = np.array([[70, 10, 95, 35], [200, 0, 270, 20.0]])
    infected = Detections(np.array([[205, 0, 275, 25.0]]), np.array([0.04]))
    found, stained = add_stained_objects(cells, objects, infected)
    assert found.boxes[2:].tolist() == [[200, 0, 270, 20]]
    assert found.scores[2] == 0.04
    assert stained.tolist() == [False, True, True]


def decide(rows, p_infected=None):
    """Each row is an object's likeliest class, and whether it is extra and stained."""
    classes, extra, stained = map(np.array, zip(*rows, strict=True))
    probabilities = np.where(classes[:, None] == np.array(CLASSES), 0.997, 0.001)
    boxes = np.arange(len(rows))[:, None] * (60, 0, 60, 0) + (0, 0, 48, 48)
    seen = replace(
        Observation.empty("few_cells"),
        boxes=boxes,
        detector_scores=np.zeros(len(rows)),
        probabilities=probabilities,
        guesses=classes,
        extra=extra,
        stained=stained,
    )
    analyser = Analyser(replace(Bundle.open(STARTER), calibration=CALIBRATION))
    analysis = analyser.decide(Picture.of(np.zeros((16, 16, 3))), seen, p_infected)
    assert contain(boxes, centres(np.array([cell.box for cell in analysis.cells]))).any(0).all()
    return [(cell.label, cell.p_infected >= 0.02) for cell in analysis.cells]


@pytest.mark.parametrize("adapted", [None, np.zeros(5)])
def test_unexplained_stain_is_doubtful_and_every_white_cell_is_kept(adapted):
    rows = [
        ("uninfected", False, False),
        ("uninfected", False, True),
        ("uninfected", True, False),
        ("uninfected", True, True),
        ("white_cell", True, True),
    ]
    assert decide(rows, adapted) == [
        ("uninfected", False),
        ("uninfected", True),
        ("artefact", True),
        ("white_cell", False),
    ]


def test_dirt_cannot_fill_the_gallery():
    assert len(decide([("artefact", True, True)] * 20)) == MOST_UNEXPLAINED
