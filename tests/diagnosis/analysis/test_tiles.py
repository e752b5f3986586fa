"""The pictures of single cells: their scale, their stored forms and who gets them."""

from base64 import b64decode
from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from django.urls import reverse

from diagnosis.analysis import crops, jobs
from diagnosis.analysis.views import TILES_AT_ONCE
from diagnosis.intake import photos
from diagnosis.models import Field
from diagnosis.vision import images
from diagnosis.vision.analysis import WHITE_CELL
from diagnosis.vision.synthetic import draw_field
from diagnosis.vision.thick_synthetic import draw_thick_field
from tests.diagnosis import lab


def fetch(client, field, indices, code="kisumu"):
    cells = ",".join(f"{field.pk}:{index}" for index in indices)
    return client.get(reverse("tiles", args=[code]), {"cells": cells})


def assert_shows(client, field, expected):
    """Both the bench and a result get each tiled cell as `expected(box)`."""
    sent = fetch(client, field, field.analysis.tiled).json()
    assert len(sent) == len(field.analysis.tiled)
    for index, box in zip(field.analysis.tiled, crops.tiled_boxes(field.analysis), strict=True):
        on_bench = images.decode(b64decode(sent[f"{field.pk}:{index}"])).pixels
        for shown in (on_bench, crops.cut(field, box)):
            assert np.abs(shown.astype(int) - expected(box)).mean() < 2


def steepest(tile):
    green = cv2.GaussianBlur(tile[..., 1].astype(np.float32), (0, 0), 1)
    return np.quantile(np.hypot(*np.gradient(green)), 0.99)


def test_each_tile_shows_its_own_cell_without_the_photo(site, reviewer, reviewer_client):
    field = lab.analysed_field(site, reviewer, infected=11)
    picture = crops.open_picture(field)
    Path(field.image.path).unlink()
    assert len(field.analysis.tiled) >= 11 + crops.RUNNERS_UP
    assert_shows(reviewer_client, field, picture.crop)


@pytest.mark.starter
@pytest.mark.parametrize(("cell_size", "full_decodes"), [(96, 1), (130, 0)])
def test_a_large_photo_is_decoded_whole_only_if_its_tiles_gain_by_it(
    site, reviewer, monkeypatch, cell_size, full_decodes
):
    drawn = draw_field(5, red_cells=20, infected=3, cell_size=cell_size).pixels
    pixels = np.pad(drawn, [(0, 2800 - side) for side in drawn.shape[:2]] + [(0, 0)])
    field = photos.receive(site, reviewer, patient="P", slide="S", data=images.encode(pixels)).field
    monkeypatch.setattr(crops, "open_to_crop", spy := Mock(wraps=crops.open_to_crop))
    jobs.analyse_field(field.pk)
    field = Field.objects.get()
    assert (field.analysis.suspects, spy.call_count) == (3, full_decodes)
    whole = crops.open_picture(field)
    for box in crops.tiled_boxes(field.analysis):
        # The cell itself. At the photo's black edge, a shift of half a pixel would outweigh it.
        ours, best = (tile[48:-48, 48:-48] for tile in (crops.cut(field, box), whole.crop(box)))
        assert cv2.absdiff(ours, best).mean() < 3
        assert steepest(ours) > 0.8 * steepest(best)


def test_a_sheet_of_an_earlier_release_is_still_shown(site, reviewer, reviewer_client):
    field = lab.analysed_field(site, reviewer, infected=11)
    picture, sheet = crops.open_picture(field), np.zeros((2 * 192, 8 * 192, 3), np.uint8)
    for place, box in enumerate(crops.tiled_boxes(field.analysis)):
        top, left = 192 * (place // 8), 192 * (place % 8)
        sheet[top : top + 192, left : left + 192] = picture.crop(box)
    Path(field.analysis.tiles.path).write_bytes(images.encode(sheet))
    Path(field.image.path).unlink()
    assert_shows(reviewer_client, field, picture.crop)


@pytest.mark.parametrize("tiles_left", [0, 1, 2.5, 3])
def test_tiles_that_were_cut_short_are_made_again(site, reviewer, reviewer_client, tiles_left):
    field = lab.analysed_field(site, reviewer, infected=4)
    stored = crops.stored_tiles(field.analysis)
    length = sum(map(len, stored[: int(tiles_left)])) + int(tiles_left % 1 * 1000)
    Path(field.analysis.tiles.path).write_bytes(b"".join(stored)[:length])
    assert_shows(reviewer_client, field, crops.open_picture(field).crop)


@pytest.mark.starter
def test_a_thick_films_tiles_have_the_scale_of_its_white_cells(site, reviewer, reviewer_client):
    drawn = draw_thick_field(3, parasites=8)
    data = images.encode(drawn.pixels)
    field = photos.receive(site, reviewer, patient="P", slide="S", data=data).field
    jobs.analyse_field(field.pk)
    field = Field.objects.get()
    width, picture = field.analysis.white_cell_width, crops.open_picture(field)
    true = np.median(
        [cell.box[2] - cell.box[0] for cell in drawn.cells if cell.label == WHITE_CELL]
    )
    assert width == pytest.approx(true, rel=0.25)

    def at_that_scale(box):
        x0, y0, x1, y1 = box
        x, y, half = (x0 + x1) / 2, (y0 + y1) / 2, max(width, x1 - x0, y1 - y0) / 2
        return picture.crop((x - half, y - half, x + half, y + half))

    assert_shows(reviewer_client, field, at_that_scale)
    Path(field.analysis.tiles.path).unlink()
    assert_shows(reviewer_client, field, at_that_scale)


def test_only_the_sites_own_stored_tiles_are_sent(site, reviewer, reviewer_client, other_site):
    field = lab.analysed_field(site, reviewer, infected=1)
    [first, *_], untiled = field.analysis.tiled, 999
    assert list(fetch(reviewer_client, field, [first, untiled]).json()) == [f"{field.pk}:{first}"]
    for bad in (["x"], range(TILES_AT_ONCE + 1)):
        assert fetch(reviewer_client, field, bad).json()["code"] == "invalid_cells"
    other_site.memberships.create(user=reviewer, role="reviewer")
    assert fetch(reviewer_client, field, [first], other_site.code).json() == {}
