import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from benchmarks import held_out
from diagnosis.training.labels.reading import read_fields
from diagnosis.training.metrics.evaluation import score_fields, summarise_fields
from diagnosis.vision.boxes import centres, contain, overlaps, resize
from diagnosis.vision.bundle import STARTERS, Bundle
from diagnosis.vision.images import Picture, decode, encode
from diagnosis.vision.pipeline import Analyser
from diagnosis.vision.synthetic import draw_field
from diagnosis.vision.thick_synthetic import draw_thick_field
from tests.diagnosis.smears import REAL_DATA, needs_real_images, score, starter

pytestmark = pytest.mark.starter
FIELD = draw_field(5, red_cells=90, infected=8, cell_size=56)


def analyse(pixels):
    return starter().analyse(Picture.of(np.ascontiguousarray(pixels)))


def with_grain(pixels, sigma):
    grain = np.random.default_rng(0).normal(0, sigma, (*pixels.shape[:2], 1))
    return (pixels + grain).round().clip(0, 255).astype(np.uint8)


def boxes(analysis, *labels):
    return np.array([cell.box for cell in analysis.cells if cell.label in labels]).reshape(-1, 4)


@pytest.mark.parametrize("cell_size", [30, 48, 90, 170])
def test_cells_are_counted_and_called_with_no_hint_of_their_size(cell_size):
    field = draw_field(cell_size, red_cells=60, infected=6, cell_size=cell_size)
    analysis = starter().analyse_file(encode(field.pixels))
    assert analysis.flags == ()
    assert analysis.red_cells == pytest.approx(60, abs=1)
    calls = score(field, analysis).cells
    assert calls.found >= 5
    assert calls.false_alarms == 0


@pytest.mark.parametrize("count", [800, 3000])
def test_a_wide_field_has_no_cap_and_counts_no_cell_twice(count):
    field = draw_field(1, red_cells=count, infected=count // 2, cell_size=32)
    analysis = analyse(field.pixels)
    assert analysis.red_cells == pytest.approx(count, rel=0.01)
    assert analysis.infected == pytest.approx(count // 2, rel=0.05)
    found = boxes(analysis, "infected", "uninfected")
    assert (overlaps(found, found) - np.eye(len(found))).max() < 0.5


def test_white_cells_and_platelets_are_not_red_cells():
    field = draw_field(2, red_cells=40, white_cells=5, platelets=15)
    analysis = analyse(field.pixels)
    assert (analysis.red_cells, analysis.infected) == (40, 0)
    held = contain(boxes(field, "white_cell"), centres(boxes(analysis, "white_cell")))
    assert held.sum(1).tolist() == [1] * 5
    assert held.any(0).all()


def test_a_phone_photo_gives_boxes_in_the_upright_full_size_image():
    field = draw_field(7, red_cells=330, infected=25, cell_size=120)
    height, width = field.pixels.shape[:2]
    y, x = np.ogrid[:height, :width]
    radius = np.hypot(x - width * 0.55, y - height / 2) / (height * 0.48)
    lamp = np.where(radius < 1, 1 - 0.3 * radius**2, 0.02).astype(np.float32)[..., None]
    photo = (field.pixels * lamp * np.float32([0.95, 0.8, 0.7])).astype(np.uint8)
    photo = np.pad(photo, ((0, max(2900 - height, 0)), (0, 900), (0, 0)))
    exif, file = Image.Exif(), io.BytesIO()
    exif[274] = 8
    Image.fromarray(np.rot90(photo, -1)).save(file, "JPEG", exif=exif, quality=90)

    analysis = starter().analyse_file(file.getvalue())

    assert (analysis.height, analysis.width) == photo.shape[:2]
    assert analysis.flags == ()
    truth = np.array([cell.box for cell in field.cells[:330]])
    distance = radius[tuple(centres(truth).astype(int).T[::-1])]
    assert analysis.red_cells == pytest.approx((distance < 1).sum(), rel=0.04)
    infected = truth[:25][distance[:25] < 0.94]
    assert (overlaps(infected, boxes(analysis, "infected")).max(1) > 0.6).all()
    whole = starter().analyse(decode(file.getvalue()))
    assert whole.red_cells == pytest.approx(analysis.red_cells, abs=3)


@pytest.mark.parametrize("turn", [np.rot90, np.fliplr])
def test_turning_a_field_changes_no_count(turn):
    upright, turned = analyse(FIELD.pixels), analyse(turn(FIELD.pixels))
    assert (turned.red_cells, turned.infected) == (upright.red_cells, upright.infected) == (90, 8)


def test_a_label_follows_the_threshold():
    threshold = starter().bundle.threshold
    for cell in analyse(FIELD.pixels).cells:
        assert (cell.label == "infected") == (cell.p_infected >= threshold)


def test_a_single_cell_is_classified_on_its_own_background():
    picture = Picture.of(FIELD.pixels)
    for cell in FIELD.cells[:16]:
        chance = starter().classify(Picture.of(picture.crop(cell.box, 120, 1.15)))
        assert (chance > 0.5) == (cell.label == "infected")


@needs_real_images
@pytest.mark.parametrize("site", ["lahore-pale", "lahore-magenta", "bbbc-blue", "bbbc-violet"])
def test_real_fields_of_each_stain_are_read(site):
    fields = read_fields(REAL_DATA / "sites" / site / "train.json")[:8]
    report = summarise_fields(score_fields(starter(), fields))
    assert report["cell"]["sensitivity"]["value"] >= 0.75
    assert report["cell"]["specificity"]["value"] >= 0.97
    assert report["flagged"]["count"] <= 1


def test_only_a_bundle_that_asks_for_it_is_corrected_for_grain():
    small = draw_field(5, red_cells=90, infected=8, cell_size=30).pixels
    picture = Picture.of(with_grain(small, 4))
    bundle = starter().bundle
    earlier = Analyser(replace(bundle, design=replace(bundle.design, corrects_grain=False)))
    raised, plain = (each.observe(picture).detector_scores for each in (starter(), earlier))
    assert (raised >= plain).all()
    assert raised.sum() > plain.sum()


@needs_real_images
def test_a_small_grainy_frame_has_as_many_suspects_as_the_photo():
    fields = held_out.read([REAL_DATA / "phone-patients" / "train.json"], validation=True)
    in_photos = in_frames = 0
    for field in sorted(fields, key=lambda field: -len(field.cells))[:10]:
        photo = decode(field.image.read_bytes()).pixels
        small = resize(photo, photo.shape[1] // 2, photo.shape[0] // 2)
        in_photos += analyse(photo).infected
        in_frames += analyse(with_grain(small, 2)).infected
    assert in_photos > 200
    assert in_frames == pytest.approx(in_photos, rel=0.04)


@needs_real_images
def test_a_real_phone_photo_is_read_alike_as_jpeg_and_as_heic():
    photo = REAL_DATA / "phone" / "unlabelled" / "IMG_20150728_121151.jpg"
    heic = io.BytesIO()
    Image.open(photo).reduce(2).save(heic, "HEIF", quality=90, enc_params={"preset": "ultrafast"})
    first, second = (starter().analyse_file(data) for data in (photo.read_bytes(), heic.getvalue()))
    assert first.flags == second.flags == ()
    assert 110 <= first.red_cells <= 130
    assert second.red_cells == pytest.approx(first.red_cells, abs=3)
    assert first.infected >= 1
    assert second.infected == pytest.approx(first.infected, abs=1)


@pytest.mark.parametrize("film", STARTERS)
def test_a_second_thread_changes_no_call(film):
    drawn = (
        draw_field(2, red_cells=40, infected=6)
        if film == "thin"
        else draw_thick_field(2, parasites=6)
    )
    alone, shared = (
        Analyser(Bundle.open(STARTERS[film]), threads).analyse(Picture.of(drawn.pixels))
        for threads in (1, 2)
    )
    assert alone.infected >= 5
    assert shared.flags == alone.flags
    assert [(cell.box, cell.label) for cell in shared.cells] == [
        (cell.box, cell.label) for cell in alone.cells
    ]
