import cv2
import numpy as np
import pytest

from diagnosis.vision.calibration import classified
from diagnosis.vision.images import Picture
from diagnosis.vision.pipeline import Analyser
from diagnosis.vision.prefilter import plainly_healthy
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis.smears import starter


def crop(green=140, spot=None):
    pixels = cv2.circle(np.full((64, 64, 3), 232, np.uint8), (32, 32), 24, (190, green, 180), -1)
    return cv2.circle(pixels, spot, 2, (120, 70, 130), -1) if spot else pixels


@pytest.mark.parametrize(
    ("pixels", "cell_score", "infected_score", "spared"),
    [
        (crop(), 0.9, 0.003, True),
        (crop(spot=(30, 36)), 0.9, 0.003, False),
        (crop(spot=(53, 32)), 0.9, 0.003, False),
        (crop(green=60), 0.9, 0.003, False),
        (crop(), 0.35, 0.003, False),
        (crop(), 0.9, 0.3, False),
    ],
    ids=["plain", "dot", "dot at the edge", "dark all over", "hardly a cell", "detected"],
)
def test_any_one_sign_takes_a_cell_to_the_classifier(pixels, cell_score, infected_score, spared):
    crops = np.stack([crop(green=20), pixels, crop(green=20)])
    assert plainly_healthy(crops, np.full(3, cell_score), np.full(3, infected_score))[1] == spared


@pytest.mark.starter
def test_most_healthy_cells_are_spared_and_no_call_changes():
    picture = Picture.of(draw_field(4, red_cells=80, infected=8, white_cells=2).pixels)
    quick = starter()
    thorough = Analyser(quick.bundle, graphs=quick.graphs, every_cell=True)
    assert classified(quick.observe(picture).probabilities).sum() < 40
    assert classified(thorough.observe(picture).probabilities).all()
    calls = [[(c.box, c.label) for c in each.analyse(picture).cells] for each in (quick, thorough)]
    assert calls[0] == calls[1]
