"""The paper's three corruptions, on uint8 RGB, for a single cell or a whole field.

Its levels are for a cell 224 px wide. A picture with smaller cells gets what that corruption would
have left after shrinking to their size, where each pixel is the mean of several.
"""

from collections.abc import Callable

import cv2
import numpy as np

from diagnosis.vision.arrays import Pixels

PAPER_CELL_WIDTH = 224
GAUSSIAN_NOISE, SALT_AND_PEPPER, BLUR = "gaussian_noise", "salt_and_pepper", "blur"
# Standard deviation as a share of white; share of the pixels; width of the kernel in pixels.
LEVELS: dict[str, tuple[float, ...]] = {
    GAUSSIAN_NOISE: (0.02, 0.05, 0.10, 0.20, 0.35, 0.50),
    SALT_AND_PEPPER: (0.01, 0.03, 0.05, 0.10, 0.20, 0.30),
    BLUR: (3, 5, 7, 11, 15, 21),
}


def corrupt(
    pixels: Pixels,
    kind: str,
    level: float,
    rng: np.random.Generator,
    cell_width: float = PAPER_CELL_WIDTH,
) -> Pixels:
    """A corrupted copy of a picture in which a cell is `cell_width` pixels wide.

    Cells wider than the paper's get a wider blur, and the paper's noise pixel for pixel.
    """
    if kind not in LEVELS:
        raise ValueError(f"{kind!r} is no corruption. Choose from {', '.join(LEVELS)}.")
    return _CORRUPTIONS[kind](pixels, level, rng, cell_width / PAPER_CELL_WIDTH)


def _gaussian_noise(pixels: Pixels, sigma: float, rng: np.random.Generator, scale: float) -> Pixels:
    # The mean of 1/scale² independent values deviates `scale` times as much as one does.
    noise = rng.standard_normal(pixels.shape, np.float32)
    noise *= 255 * sigma * min(scale, 1)
    noise += pixels
    return np.clip(np.rint(noise), 0, 255).astype(np.uint8)


def _salt_and_pepper(pixels: Pixels, rate: float, rng: np.random.Generator, scale: float) -> Pixels:
    # A speck cannot shrink below a pixel, so there are fewer: this many add the variance that the
    # paper's leave after shrinking.
    share = rate * min(scale, 1) ** 2
    draw = rng.random(pixels.shape[:2], np.float32)
    speckled = pixels.copy()
    speckled[draw < share] = 255
    speckled[draw < share / 2] = 0
    return speckled


def _blur(pixels: Pixels, kernel: float, rng: np.random.Generator, scale: float) -> Pixels:
    # The deviation that OpenCV and torchvision both give a kernel of this width.
    sigma = 0.3 * ((kernel - 1) / 2 - 1) + 0.8
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), sigma * scale), np.uint8)


_CORRUPTIONS: dict[str, Callable[[Pixels, float, np.random.Generator, float], Pixels]] = {
    GAUSSIAN_NOISE: _gaussian_noise,
    SALT_AND_PEPPER: _salt_and_pepper,
    BLUR: _blur,
}
