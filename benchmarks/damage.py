"""Ways in which a photo or a video's frame is spoilt."""

import io

import cv2
import numpy as np
from PIL import Image

from diagnosis.vision.arrays import Pixels


def smeared(pixels: Pixels, length: float, degrees: float) -> Pixels:
    """Movement along a straight line of `length` pixels, while the shutter was open."""
    reach = int(length / 2) + 2
    along = np.linspace(-length / 2, length / 2, 200) * np.exp(1j * np.radians(degrees))
    grid = np.arange(-reach, reach + 1)[:, None]
    rows, columns = ((1 - np.abs(grid - axis)).clip(0) for axis in (along.imag, along.real))
    return cv2.filter2D(pixels, -1, rows @ columns.T / len(along))


def as_jpeg(pixels: Pixels, quality: int) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return file.getvalue()


def as_recorded(pixels: Pixels, rng: np.random.Generator) -> bytes:
    """A camera adds its grain after any blur, and that can pass for detail."""
    grain = 1.5 * rng.standard_normal((*pixels.shape[:2], 1), np.float32)
    return as_jpeg((pixels + grain).round().clip(0, 255).astype(np.uint8), 90)
