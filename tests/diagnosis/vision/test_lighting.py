import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from diagnosis.vision.lighting import WHITE, flatten, measure_lighting
from diagnosis.vision.synthetic import draw_field

FIELD = draw_field(4, red_cells=60, infected=3).pixels


def flat(pixels):
    return flatten(pixels, measure_lighting(pixels), 1).astype(int)


@settings(max_examples=15)
@given(st.tuples(*[st.floats(0.5, 1)] * 3), st.floats(0.6, 1.8), st.floats(0, 0.1))
def test_lamp_colour_falloff_and_stain_strength_are_removed(lamp, strength, falloff):
    y, x = np.ogrid[-1 : 1 : FIELD.shape[0] * 1j, -1 : 1 : FIELD.shape[1] * 1j]
    shading = (1 - falloff * (x**2 + y**2) / 2)[..., None]
    changed = ((FIELD / 255) ** strength * 255 * lamp * shading).round().astype(np.uint8)
    assert np.abs(flat(changed) - flat(FIELD)).mean() < 3


def test_the_eyepiece_surround_becomes_background():
    y, x = np.ogrid[: FIELD.shape[0], : FIELD.shape[1]]
    photo = FIELD * (np.hypot(x - 400, y - 280) < 250)[..., None]
    photo[10:22, 10:80] = 255  # A date stamp.
    assert measure_lighting(photo).window == pytest.approx((150, 30, 650, 530), abs=6)
    result = flat(photo)
    assert (result[:40, :40] == WHITE).all()
    assert np.percentile(result, 0.05) > 20


def test_black_cells_at_the_edge_are_not_taken_for_a_surround():
    dark = ((FIELD[30:-30, 30:-30] / FIELD.max()) ** 8 * 240).astype(np.uint8)
    assert measure_lighting(dark).outline is None


def test_dark_white_cells_do_not_set_the_density_of_pale_red_cells():
    pale = ((FIELD / 255) ** 0.35 * 255).astype(np.uint8)
    crowded = pale.copy()
    crowded[100:220, 100:220] = (90, 20, 110)
    assert measure_lighting(crowded).density == pytest.approx(
        measure_lighting(pale).density, rel=0.2
    )


def shaded(light):
    y, x = np.mgrid[-1 : 1 : FIELD.shape[0] * 1j, -1 : 1 : FIELD.shape[1] * 1j]
    return (FIELD * light(x, y)[..., None]).round().astype(np.uint8)


@pytest.mark.parametrize(
    "light",
    [
        lambda x, y: 0.2 + 0.8 / (1 + np.exp(5 * x)),
        lambda x, y: 0.58 + 0.42 * y,
        lambda x, y: np.exp(-0.6 * ((x - 0.4) ** 2 + y**2)),
    ],
    ids=["one side", "ramp", "spot"],
)
def test_a_dim_side_is_kept_and_flattened(light):
    photo = shaded(light)
    assert measure_lighting(photo).outline is None
    assert np.abs(flat(photo) - flat(FIELD)).mean() < 5


def test_the_dim_side_of_an_eyepiece_is_kept():
    photo = shaded(lambda x, y: (0.25 + 0.75 / (1 + np.exp(7 * x))) * (np.hypot(x, y) < 0.9))
    height, width = FIELD.shape[:2]
    disc = np.array([0.05, 0.05, 0.95, 0.95]) * (width, height, width, height)
    assert measure_lighting(photo).window == pytest.approx(disc, abs=8)


def test_glare_round_an_eyepiece_is_not_film():
    photo = shaded(lambda x, y: np.where(np.hypot(x, y) < 0.9, 1, 0))
    photo[photo.max(2) == 0] = (110, 100, 125)
    assert (flat(photo)[:40, :40] == WHITE).all()


def framed(photo, margins, colour, ink):
    """A JPEG of the photo within margins that hold lines of text."""
    left, top, right, bottom = margins
    size = (photo.shape[1] + left + right, photo.shape[0] + top + bottom)
    image = Image.new("RGB", size, colour)
    for y in range(8, size[1], 45):
        ImageDraw.Draw(image).text((20, y), "Slide 12, 26 mm f/1.8 ISO 80", ink, font_size=28)
    image.paste(Image.fromarray(photo), (left, top))
    image.save(file := io.BytesIO(), "JPEG", quality=88)
    return np.asarray(Image.open(file))


@pytest.mark.parametrize("eyepiece", [False, True])
@pytest.mark.parametrize(
    ("margins", "colour", "ink"),
    [
        ((40, 40, 40, 40), "white", "white"),
        ((0, 0, 0, 90), "white", "black"),
        ((0, 0, 0, 90), "black", "white"),
        ((30, 30, 30, 140), "cornsilk", "black"),
        ((0, 500, 0, 600), "whitesmoke", "black"),
        ((500, 120, 200, 80), "#323234", "white"),
    ],
    ids=["border", "caption", "black caption", "print", "phone screen", "desktop"],
)
def test_borders_captions_and_screens_are_left_out(margins, colour, ink, eyepiece):
    photo = shaded(lambda x, y: 0.8 * (np.hypot(x, y) < (0.95 if eyepiece else 2)))
    clean, found = measure_lighting(photo), measure_lighting(framed(photo, margins, colour, ink))
    assert found.window == pytest.approx(np.add(clean.window, margins[:2] * 2), abs=12)
    assert found.density == pytest.approx(clean.density, rel=0.1)


def test_a_disc_cut_out_on_white_is_found():
    photo = shaded(lambda x, y: 0.8 * (np.hypot(x, y) < 0.8))
    on_white = np.where(photo.any(2, keepdims=True), photo, 255)
    assert measure_lighting(on_white).window == pytest.approx(measure_lighting(photo).window, abs=8)


@pytest.mark.parametrize("level", [0, 255])
def test_a_line_across_the_field_does_not_halve_it(level):
    ruled = FIELD.copy()
    ruled[200:206] = ruled[:, 300:306] = level
    assert measure_lighting(ruled).window == (0, 0, *FIELD.shape[1::-1])


@pytest.mark.parametrize("cells", [3, 60])
def test_an_overexposed_background_is_no_border(cells):
    burnt = (draw_field(1, red_cells=cells).pixels * 1.4).clip(0, 255).astype(np.uint8)
    found = measure_lighting(burnt)
    assert (found.window, found.outline) == ((0, 0, *burnt.shape[1::-1]), None)


def test_a_bright_pointer_does_not_tint_the_field():
    dim = FIELD // 2
    pointed = dim.copy()
    pointed[240:290, 410:450] = (255, 255, 0)
    assert np.abs(flat(pointed) - flat(dim))[:200].mean() < 2


@settings(max_examples=25)
@given(st.integers(16, 90), st.integers(16, 90), st.sampled_from([0, 1, 30, 255]), st.booleans())
def test_any_raster_has_a_window(width, height, level, noisy):
    pixels = np.random.default_rng(0).integers(level * (not noisy), level + 1, (height, width, 3))
    assert flat(pixels.astype(np.uint8)).size
