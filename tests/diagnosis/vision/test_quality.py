import cv2
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from numpy.random import default_rng

from benchmarks.damage import as_jpeg, as_recorded, smeared
from diagnosis.training.labels.reading import read_fields
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.images import decode, encode
from diagnosis.vision.pipeline import Analyser
from diagnosis.vision.synthetic import draw_field
from diagnosis.vision.thick_synthetic import draw_thick_field
from tests.diagnosis.smears import REAL_DATA, needs_real_images, starter
from xai.corruptions import BLUR, GAUSSIAN_NOISE, SALT_AND_PEPPER, corrupt

pytestmark = pytest.mark.starter
FIELD = draw_field(5, red_cells=90, infected=8, cell_size=56)
THICK_FIELD = draw_thick_field(5, parasites=30).pixels


def analyse(pixels):
    return starter().analyse_file(encode(np.ascontiguousarray(pixels)))


def recompressed(pixels, quality):
    return decode(as_jpeg(pixels, quality)).pixels


def grainy(pixels):
    return pixels + default_rng(0).normal(0, 1.5, pixels.shape)


def thick_film():
    """Drawn: the red cells are lysed, leaving white cells and dots on a mottled ground."""
    pixels = draw_field(0, red_cells=0, white_cells=10, platelets=90).pixels
    mottle = cv2.resize(default_rng(0).random((40, 50)), pixels.shape[1::-1])[..., None]
    return (pixels * np.exp(-mottle * [0.25, 0.3, 0.1])).astype(np.uint8)


def page_of_text():
    page = np.full((700, 500, 3), 245, np.uint8)
    for y in range(30, 690, 24):
        cv2.putText(
            page, "Blood film for malaria, ward 8, bed 60", (15, y), 0, 0.7, (20, 20, 20), 1
        )
    return page


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((480, 640, 3), np.uint8),
        np.full((480, 640, 3), 255, np.uint8),
        np.full((16, 4000, 3), 180, np.uint8),
        np.full((16, 16, 3), 90, np.uint8),
        np.pad(np.full((3, 3, 3), 255, np.uint8), ((200, 200), (200, 200), (0, 0))),
        default_rng(0).integers(0, 256, (600, 800, 3), np.uint8),
        draw_field(0, red_cells=0, white_cells=0, platelets=0).pixels,
        page_of_text(),
        thick_film(),
        decode(get_sample_data("grace_hopper.jpg").read()).pixels,
    ],
    ids=[
        "black",
        "white",
        "strip",
        "tiny",
        "pinhole",
        "static",
        "bare glass",
        "text",
        "thick film",
        "face",
    ],
)
def test_a_picture_with_no_red_cells_is_flagged(pixels):
    assert {"no_red_cells", "not_thin_smear"} & set(analyse(pixels).flags)


@pytest.mark.parametrize("paper", [(255, 255, 255), (232, 216, 184), (240, 208, 224)])
def test_print_has_no_red_cells_that_a_reviewer_could_keep(paper):
    found = analyse((page_of_text() * np.divide(paper, 255)).astype(np.uint8))
    assert (found.flags, found.cells) == (("no_red_cells",), ())


def test_white_cells_and_platelets_alone_are_never_a_clean_field():
    assert analyse(draw_field(0, red_cells=0, white_cells=12, platelets=40).pixels).flags


@pytest.mark.parametrize(
    ("flag", "spoil"),
    [
        ("blurred", lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 5)),
        ("noisy", lambda pixels: pixels + default_rng(0).normal(0, 16, pixels.shape)),
        (
            "noisy",
            lambda pixels: pixels * (default_rng(0).random(pixels.shape[:2]) > 0.02)[..., None],
        ),
        ("noisy", lambda pixels: corrupt(pixels, SALT_AND_PEPPER, 0.01, default_rng(0), 56)),
        ("blurred", lambda pixels: grainy(cv2.GaussianBlur(pixels, (0, 0), 4))),
        ("compressed", lambda pixels: recompressed(pixels, 10)),
        ("compressed", lambda pixels: np.rot90(recompressed(pixels, 7)[3:, 5:])),
        ("dark", lambda pixels: pixels * 0.12),
        ("overexposed", lambda pixels: pixels * 1.5),
        (
            "low_resolution",
            lambda pixels: cv2.resize(pixels, None, fx=0.28, fy=0.28, interpolation=cv2.INTER_AREA),
        ),
    ],
)
def test_a_spoilt_field_says_what_is_wrong(flag, spoil):
    assert flag in analyse(spoil(FIELD.pixels).clip(0, 255).astype(np.uint8)).flags


@pytest.fixture(scope="module", params=["thin", "thick"])
def film(request):
    """Gives a file's flags, with a clean drawing and the width of its cells."""
    if request.param == "thin":
        return lambda data: starter().analyse_file(data).flags, FIELD.pixels, 56
    analyser = Analyser(Bundle.open(STARTER / "thick"))
    return lambda data: analyser.analyse_file(data).flags, draw_thick_field(5).pixels, 48


@pytest.mark.parametrize("degrees", [0, 38, 90])
@pytest.mark.parametrize("share", [0.2, 0.5])
def test_movement_is_flagged_in_any_direction(film, degrees, share):
    flags, pixels, cell = film
    assert "moved" in flags(as_recorded(smeared(pixels, share * cell, degrees), default_rng(0)))


def test_a_tremor_that_hides_nothing_is_not_flagged(film):
    flags, pixels, cell = film
    assert flags(as_recorded(smeared(pixels, 0.03 * cell, 20), default_rng(0))) == ()


def test_grain_does_not_pass_for_focus(film):
    flags, pixels, cell = film
    soft = cv2.GaussianBlur(pixels, (0, 0), 0.08 * cell)
    assert "blurred" in flags(as_recorded(soft, default_rng(0)))


def test_heavy_compression_shows_even_in_a_cropped_copy(film):
    flags, pixels, _cell = film
    assert "compressed" in flags(as_jpeg(pixels, 8))
    assert "compressed" in flags(encode(recompressed(pixels, 30)[3:, 5:]))
    assert flags(as_jpeg(pixels, 80)) == ()


@pytest.fixture(scope="module")
def thick_flags():
    analyser = Analyser(Bundle.open(STARTER / "thick"))
    return lambda pixels: analyser.analyse_file(as_recorded(pixels, default_rng(0))).flags


def resized(pixels, factor):
    return cv2.resize(pixels, None, None, factor, factor, cv2.INTER_AREA)


def test_mild_defocus_is_flagged_in_a_large_photo_of_a_thick_film(thick_flags):
    large = cv2.resize(THICK_FIELD, None, None, 1.25, 1.25, cv2.INTER_CUBIC)
    soft = cv2.GaussianBlur(large, (0, 0), 0.03 * 60)
    assert [thick_flags(each) for each in (large, soft, resized(soft, 0.5))] == [
        (),
        ("blurred",),
        (),
    ]


def test_a_thick_film_in_an_eyepiece_needs_more_pixels_than_in_a_cameras_frame(thick_flags):
    disc = THICK_FIELD * cv2.circle(np.zeros_like(THICK_FIELD), (504, 378), 370, (1, 1, 1), -1)
    assert thick_flags(resized(disc, 0.75)) == thick_flags(resized(THICK_FIELD, 0.5)) == ()
    assert thick_flags(resized(disc, 0.5)) == ("low_resolution",)


def test_a_thick_film_is_flagged_from_jpeg_quality_50():
    analyse_file = Analyser(Bundle.open(STARTER / "thick")).analyse_file
    flags = [analyse_file(as_jpeg(THICK_FIELD, quality)).flags for quality in (60, 50)]
    assert flags == [(), ("compressed",)]


@pytest.mark.parametrize("end", [(1008, 378), (1008, 200), (600, 0)])
def test_an_eyepieces_pointer_is_not_movement_and_hides_none(thick_flags, end):
    def with_pointer(pixels):
        shade = cv2.line(np.ones(pixels.shape), (504, 378), end, (0.1,) * 3, 14)
        return (pixels * cv2.GaussianBlur(shade, (0, 0), 2)).astype(np.uint8)

    assert thick_flags(with_pointer(THICK_FIELD)) == ()
    assert "moved" in thick_flags(with_pointer(smeared(THICK_FIELD, 0.3 * 48, 70)))


@pytest.mark.parametrize("shape", [(16, 16, 3), (16, 4000, 3), (4000, 16, 3)])
def test_a_sliver_that_is_given_as_a_thick_film_is_flagged(thick_flags, shape):
    assert thick_flags(np.full(shape, 90, np.uint8)) == ("nothing_stained",)


def test_slanted_light_is_not_movement():
    relief = cv2.Sobel(FIELD.pixels.astype(np.float32), -1, 1, 0) / 4
    assert analyse((FIELD.pixels * 0.9 + relief).clip(0, 255).astype(np.uint8)).flags == ()


def test_a_reticle_is_not_noise():
    pixels = FIELD.pixels.copy()
    pixels[250], pixels[:, 330] = 20, 20
    assert analyse(pixels).flags == ()


def test_ordinary_compression_is_not_flagged():
    assert analyse(recompressed(FIELD.pixels, 80)).flags == ()


@needs_real_images
@pytest.mark.parametrize(
    ("kind", "level", "flag"),
    [(GAUSSIAN_NOISE, 0.2, "noisy"), (SALT_AND_PEPPER, 0.03, "noisy"), (BLUR, 70, "blurred")],
)
def test_damage_that_misleads_the_models_is_flagged_on_a_real_field(kind, level, flag):
    field = read_fields(REAL_DATA / "sites" / "lahore-pale" / "train.json")[0]
    pixels = decode(field.image.read_bytes()).pixels
    assert analyse(pixels).flags == ()
    assert flag in analyse(corrupt(pixels, kind, level, default_rng(0), cell_width=72)).flags
