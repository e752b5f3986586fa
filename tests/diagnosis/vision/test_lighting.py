import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
