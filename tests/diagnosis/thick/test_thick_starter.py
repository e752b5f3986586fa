"""The thick-film starter, on synthetic fields."""

import io
import json
from functools import cache

import cv2
import numpy as np
import pytest
from django.core.management import call_command

from diagnosis.training.metrics.pairing import match
from diagnosis.vision.bundle import STARTERS, Bundle
from diagnosis.vision.film_classification import observe_any
from diagnosis.vision.images import encode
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
