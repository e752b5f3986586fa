"""The thick-film starter, on synthetic fields."""

import io
import json
from functools import cache

import cv2
import numpy as np
import pytest
from django.core.management import call_command

from diagnosis.training.labels.fields import LabelledCell
from diagnosis.training.metrics.pairing import match
from diagnosis.training.sampling.augment import clutter
from diagnosis.training.thick.scenes import make_thick_scene
from diagnosis.training.thick.seeding import ThickSupplies, crowd_scene
from diagnosis.vision.bundle import STARTERS, Bundle
from diagnosis.vision.film_classification import observe_any
from diagnosis.vision.images import Picture, encode
from diagnosis.vision.pipeline import Analyser
from diagnosis.vision.synthetic import draw_field
from diagnosis.vision.thick_synthetic import draw_thick_field

pytestmark = pytest.mark.starter
DRAWN = draw_thick_field(7, parasites=10, white_cells=9)


@cache
def starter(film):
    return Analyser(Bundle.open(STARTERS[film]), threads=1)


def analyse(pixels, film=""):
    analyser, picture, seen = observe_any(encode(pixels), starter, film)
    return analyser.decide(picture, seen)


def boxes(cells, label):
    return np.array([cell.box for cell in cells if cell.label == label]).reshape(-1, 4)


@pytest.mark.parametrize("zoom", [0.65, 1, 2.5])
def test_parasites_are_found_and_each_lobed_white_cell_counts_once(zoom):
    found = analyse(cv2.resize(DRAWN.pixels, None, fx=zoom, fy=zoom))
    assert (found.film, found.flags, found.red_cells, found.white_cells) == ("thick", (), 0, 9)
    right = match(boxes(DRAWN.cells, "infected") * zoom, boxes(found.cells, "infected"))
    assert right.sum() >= 9
    assert (~right).sum() <= 1
    assert {cell.suggestion for cell in found.cells} == {""}


def test_a_field_with_no_white_cell_in_an_eyepiece_is_read():
    drawn = draw_thick_field(8, parasites=12, white_cells=0)
    disc = cv2.circle(np.zeros_like(drawn.pixels), (504, 378), 560, (1, 1, 1), cv2.FILLED)
    found = analyse(drawn.pixels * disc)
    assert (found.film, found.white_cells) == ("thick", 0)
    assert match(boxes(drawn.cells, "infected"), boxes(found.cells, "infected")).sum() >= 10


def test_what_is_no_thick_film_is_not_told_as_one():
    thin = draw_field(3, red_cells=120).pixels
    for pixels in (thin, cv2.GaussianBlur(thin, (0, 0), 5), np.full_like(thin, 200)):
        assert analyse(pixels).film == "thin"
    assert "not_thick_film" in analyse(thin, "thick").flags
    assert analyse(np.full_like(thin, 200), "thick").flags == ("nothing_stained",)


@pytest.mark.parametrize(
    "pixels",
    [np.full((600, 800, 3), 200, np.uint8), clutter(np.random.default_rng(2), 600)],
    ids=["bare glass", "print"],
)
def test_a_picture_of_neither_film_asks_which_it_is(pixels):
    assert analyse(pixels).flags[0] == "unknown_film"
    assert "unknown_film" not in analyse(pixels, "thin").flags


@cache
def crowded():
    """A drawn field with about 600 parasites laid into it."""
    cells = tuple(LabelledCell(cell.box, cell.label) for cell in DRAWN.cells)
    scene = make_thick_scene(Picture.of(DRAWN.pixels), cells)
    supplies = ThickSupplies.of([scene], [])
    scene = crowd_scene(np.random.default_rng(0), scene, supplies, 600)
    return scene.pixels, scene.boxes[scene.where("infected")]


def test_a_heavy_infection_is_told_as_thick_and_most_of_it_is_found():
    pixels, parasites = crowded()
    found = analyse(pixels)
    assert (found.film, found.flags) == ("thick", ())
    assert len(parasites) > 550
    assert match(parasites, boxes(found.cells, "infected")).sum() > 0.7 * len(parasites)


def test_a_thick_film_that_is_sent_as_thin_is_flagged():
    for pixels in (crowded()[0], draw_thick_field(2, white_cells=40).pixels):
        assert {"not_thin_smear", "no_red_cells"} & set(analyse(pixels, "thin").flags)


def test_a_field_full_of_white_cells_is_thick():
    found = analyse(draw_thick_field(2, white_cells=40).pixels)
    assert (found.film, found.white_cells) == ("thick", 40)


def test_white_cells_are_counted_at_high_magnification():
    drawn = draw_thick_field(5, parasites=40, white_cells=12)
    white = boxes(drawn.cells, "white_cell")
    left, top = (white[0, :2] - 70).clip(0, (700, 520))
    shown = ((white[:, 2:] > (left, top)) & (white[:, :2] < (left + 280, top + 210))).all(1)
    found = analyse(cv2.resize(drawn.pixels[top : top + 210, left : left + 280], (2000, 1500)))
    assert found.film == "thick"
    assert 1 <= found.white_cells <= shown.sum()
    assert match(
        (white - (left, top, left, top)) * 2000 / 280, boxes(found.cells, "white_cell")
    ).all()


def test_a_blurred_thick_film_is_flagged():
    assert "blurred" in analyse(cv2.GaussianBlur(DRAWN.pixels, (0, 0), 4), "thick").flags


def test_the_commands_tell_the_film_unless_it_is_given(tmp_path):
    def run(*arguments):
        call_command(*map(str, arguments), "--json", stdout=(out := io.StringIO()))
        return json.loads(out.getvalue())

    (photo := tmp_path / "a.jpg").write_bytes(encode(DRAWN.pixels))
    told = run("analyse", photo)
    assert (told["film"], told["white_cells"]) == ("thick", 9)
    assert run("analyse", photo, "--film", "thin")["film"] == "thin"

    names = ["infected", "white_cell"]
    labels = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 1008, "height": 756}],
        "categories": [{"id": 0, "name": "parasite"}, {"id": 1, "name": "leukocyte"}],
        "annotations": [
            {"id": i, "image_id": 1, "category_id": names.index(cell.label), "bbox": bbox}
            for i, cell in enumerate(DRAWN.cells)
            if cell.label in names
            for bbox in [[*cell.box[:2], cell.box[2] - cell.box[0], cell.box[3] - cell.box[1]]]
        ],
    }
    (tmp_path / "set.json").write_text(json.dumps(labels))
    (report,) = run("evaluate", tmp_path / "set.json")["sets"].values()
    assert report["white_cells"] == {"labelled": 9, "counted": 9}
    assert report["sensitivity"]["total"] == 10
