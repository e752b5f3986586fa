"""Measures motion blur from a photo's power spectrum, direction by direction.

A film has as much detail one way as another. Movement takes the fine detail along its own
direction and leaves it across, so measures that pool all directions barely notice it.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from diagnosis.vision.arrays import Array
from diagnosis.vision.crops import CELL, CROP

DIRECTIONS = 12
# Bands are in cycles for each cell width. A smear of a fifth of a cell wipes out 5 cycles.
MOVEMENT_BANDS = ((3, 5), (4, 6), (5, 7), (6, 8))
# The band of a cell's body, and that of its edge and of a chromatin dot.
COARSE, FINE = (1, 3), (3, 7)
# With fewer tiles, the shapes of a few objects decide.
LEAST_TILES = 10


class Spectrum(NamedTuple):
    """Each is the natural logarithm of a power, or of a ratio of two."""

    # How much more detail lies across the worst direction than along it, beyond chance.
    anisotropy: float = 0
    # The fine detail in the direction that has least, with an allowance for the stain's contrast.
    fine: float = 0


def measure_spectrum(tiles: Array) -> Spectrum:
    """`tiles` are CROP pixels square, from one channel of a field in which a cell is CELL wide."""
    if len(tiles) < LEAST_TILES:
        return Spectrum()
    from scipy.fft import rfft2  # Three times as fast as NumPy's, but slow to import.

    centred = tiles.astype(np.float32) - tiles.mean((1, 2), np.float32, keepdims=True)
    window = np.outer(np.hanning(CROP), np.hanning(CROP)).astype(np.float32)
    # A mean of amplitudes, not of powers, so that a scratch in one tile cannot outweigh the rest.
    amplitudes = np.abs(rfft2(centred * window)).mean(0) / np.linalg.norm(window)
    logs = 2 * np.log(amplitudes + 0.01)
    bands = [_by_direction(logs, band) for band in MOVEMENT_BANDS]
    across_less_along = max((np.roll(each, DIRECTIONS // 2) - each).max() for each in bands)
    return Spectrum(
        anisotropy=float(across_less_along - len(tiles) ** -0.5),
        fine=float(_by_direction(logs, FINE).min() - 0.6 * _by_direction(logs, COARSE).mean()),
    )


def tiles_of(raster: Array) -> Array:
    rows, columns = (side // CROP for side in raster.shape)
    split = raster[: rows * CROP, : columns * CROP].reshape(rows, CROP, columns, CROP)
    return split.swapaxes(1, 2).reshape(-1, CROP, CROP)


def _by_direction(logs: Array, band: tuple[int, int]) -> Array:
    inside, rings, weights = _sectors(band)
    values = logs[inside]
    # Power falls steeply with frequency, so each value is first set against its own ring.
    ring_means = np.bincount(rings, values) / np.bincount(rings).clip(1)
    return np.asarray(weights @ (values - ring_means[rings]) + values.mean())


@cache
def _sectors(band: tuple[int, int]) -> tuple[Array, Array, Array]:
    frequencies = CELL * (np.fft.rfftfreq(CROP) + 1j * np.fft.fftfreq(CROP)[:, None])
    inside = (band[0] <= abs(frequencies)) & (abs(frequencies) < band[1])
    directions = np.arange(DIRECTIONS)[:, None] * np.pi / DIRECTIONS
    weights = np.cos(np.angle(frequencies[inside]) - directions) ** 16
    rings = np.round(abs(frequencies[inside]) * CROP / CELL).astype(int)
    return inside, rings, weights / weights.sum(1, keepdims=True)
