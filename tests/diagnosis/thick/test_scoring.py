"""Thick-film logic that needs no trained model."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from diagnosis.training.calibrate import CalibrationError, Sample
from diagnosis.training.labels.fields import LabelledCell, LabelledField
from diagnosis.training.thick.calibration import calibrate_thick
from diagnosis.training.thick.evaluation import score_thick_field, summarise_thick
from diagnosis.training.thick.sampling import ThickTiles
from diagnosis.training.thick.scenes import make_thick_scene
from diagnosis.vision.analysis import CLASSES, Analysis, Cell
from diagnosis.vision.boxes import centres, sizes
from diagnosis.vision.bundle import Design
from diagnosis.vision.detection import Detections
from diagnosis.vision.images import Picture
from diagnosis.vision.lighting import WHITE
from diagnosis.vision.thick_objects import find_thick_objects
from diagnosis.vision.thick_synthetic import draw_thick_field


def box(x):
    return (x, 0, x + 20, 20)


def called(x, label, p):
    return Cell(box(x), label, p, p, p)


def test_a_set_is_scored_by_field_and_pooled_as_one_slide():
    labels = ["infected"] * 4 + ["white_cell"] * 2
    field = LabelledField(
        Path("a"), "P", tuple(LabelledCell(box(50 * i), name) for i, name in enumerate(labels))
    )
    cells = (
        *(called(x, "infected", 0.9) for x in (0, 50, 500)),
        called(100, "artefact", 0.2),
        *(called(x, "white_cell", 0) for x in (200, 250, 600)),
    )
    analysis = Analysis(700, 20, "b", cells, (), "thick")
    assert (analysis.red_cells, analysis.white_cells, analysis.infected) == (0, 3, 3)
    fields = [field, replace(field, white_cells_labelled=False)]
    report = summarise_thick(score_thick_field(each, analysis, 0.1) for each in fields)
    assert (report["sensitivity"]["value"], report["shown"]["value"]) == (0.5, 0.75)
    assert report["false_alarms_per_field"] == 1
    assert report["white_cells"] == {"labelled": 2, "counted": 3}
    assert report["density_error"] == -0.25


def test_the_thresholds_let_a_number_of_specks_through_each_field():
    rng = np.random.default_rng(0)
    truth = np.arange(600) < 100
    chance = 1 / (1 + np.exp(-rng.normal(np.where(truth, 2, -2), 1.5)))
    probabilities = np.column_stack([0 * chance, chance, 0 * chance, 1 - chance])
    sample = Sample(probabilities, chance, truth, 100)
    fitted = calibrate_thick(sample, fields=10, false_alarms=3, doubtful=12)
    wrong = sample.p_infected(fitted)[~truth].round(5)
    assert ((wrong > fitted.threshold).sum(), (wrong > fitted.doubt_threshold).sum()) == (30, 120)
    with pytest.raises(CalibrationError):
        calibrate_thick(replace(sample, truth=truth & False), 10, 3, 12)


@pytest.mark.parametrize("zoom", [0.6, 2])
def test_a_scene_has_one_scale_and_its_tiles_box_the_parasites(zoom):
    drawn = draw_thick_field(1, parasites=12)
    picture = Picture.of(cv2.resize(drawn.pixels, None, fx=zoom, fy=zoom))
    cells = tuple(LabelledCell(tuple(np.multiply(c.box, zoom)), c.label) for c in drawn.cells)
    scene = make_thick_scene(picture, cells)
    assert np.median(sizes(scene.boxes[scene.where("white_cell")])) == pytest.approx(48, rel=0.1)
    assert np.median(scene.pixels) == pytest.approx(WHITE, abs=3)
    tiles = ThickTiles([scene], "infected", Design("", "", 24, 44))(np.random.default_rng(0), 12)
    darkest = [
        tile.pixels[max(y - 9, 0) : y + 9, max(x - 9, 0) : x + 9].min() / np.median(tile.pixels)
        for tile in tiles
        for x, y in centres(tile.boxes).astype(int)
    ]
    assert len(darkest) > 5
    assert max(darkest) < 0.9


def test_an_unsure_white_cell_is_shown_and_not_counted():
    boxes = np.array([[x, 20, x + 48, 68] for x in (20, 120, 220)], float)
    white = Detections(boxes, np.array([0.3, 0.9, 0.1]))
    field = SimpleNamespace(pixels=np.full((96, 320, 3), WHITE, np.uint8), cells=white)
    certain = np.eye(len(CLASSES))[CLASSES.index("white_cell")]
    found = find_thick_objects(field, lambda: white[:0], lambda crops: np.tile(certain, (3, 1)))
    assert (found.white_cells, found.possible_white_cells) == (1, 1)
    assert found.boxes[:, 0].tolist() == [120, 20]
