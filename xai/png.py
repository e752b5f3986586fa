"""Encodes maps as small grey PNG images."""

import io

import numpy as np
from PIL import Image

from diagnosis.vision.arrays import Array


def encode(levels: Array) -> bytes:
    file = io.BytesIO()
    Image.fromarray(levels).save(file, "PNG")
    return file.getvalue()


def decode(data: bytes | memoryview) -> Array:
    return np.asarray(Image.open(io.BytesIO(data)))
