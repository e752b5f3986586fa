import io
import re

import numpy as np
import pytest
from PIL import Image

from diagnosis.vision.images import ImageError, prepare
from diagnosis.vision.synthetic import draw_field

PICTURE = Image.fromarray(draw_field(3, red_cells=20, infected=4).pixels).crop((0, 0, 203, 150))
KINDS = {
    "plain": {},
    "progressive": {"progressive": True},
    "a restart for each row": {"restart_marker_rows": 1, "subsampling": "4:2:2"},
    "a restart for each 5 blocks": {"restart_marker_blocks": 5, "optimize": True},
}
EVERY_MARKER = rb"(?=\xff[\xc0-\xc4\xd0-\xd7\xd9-\xdd])"


def jpeg(kind):
    PICTURE.save(file := io.BytesIO(), "JPEG", quality=90, **KINDS[kind])
    return file.getvalue()


def padded(data, zeros, marker=EVERY_MARKER):
    return re.sub(marker, bytes(zeros), data)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("zeros", [1, 3, 40])
def test_padding_before_any_marker_changes_no_pixel(kind, zeros):
    data = jpeg(kind)
    for marker in (EVERY_MARKER, rb"(?=\xff\xda)", rb"(?=\xff\xd3)", rb"(?=\xff\xd9)"):
        assert prepare(padded(data, zeros, marker)).fingerprint == prepare(data).fingerprint


@pytest.mark.parametrize("kind", KINDS)
def test_padding_hides_no_damage(kind):
    data, random = jpeg(kind), np.random.default_rng(0)
    starts = random.integers(len(data) // 4, len(data) - 700, 20)
    damaged = [data[:n] + part + data[n + 600 :] for n in starts for part in (b"", bytes(600))]
    # A JPEG has no checksum, so now and then damage decodes well, with or without padding.
    noticed = [each for each in damaged if is_refused(each)]
    assert len(noticed) >= 36
    assert all(is_refused(padded(each, 12)) for each in noticed)


def is_refused(data):
    try:
        prepare(data)
    except ImageError as error:
        return error.code == "damaged"
    return False
