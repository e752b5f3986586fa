"""Enlarging a layer's maps, (images, channels, rows, columns), to the size of the image."""

from collections.abc import Callable, Sequence

import numpy as np

from diagnosis.vision.arrays import Array

Upsample = Callable[[Array, Sequence[int]], Array]


def stretch(maps: Array, size: Sequence[int]) -> Array:
    """Bilinear, with each value at the middle of its step."""
    return _bilinear(maps, size, centre=0.5)


def unstride(maps: Array, size: Sequence[int]) -> Array:
    """Bilinear, with each value on the first pixel of its step.

    A strided convolution centres its output there. Stretching would put a ring half a step from
    where it is.
    """
    return _bilinear(maps, size, centre=0)


def _bilinear(maps: Array, size: Sequence[int], centre: float) -> Array:
    def weights(small: int, large: int) -> Array:
        places = (np.arange(large) + centre) * small / large - centre
        return np.array([np.interp(places, range(small), one) for one in np.eye(small)], np.float32)

    rows, columns = map(weights, maps.shape[2:], size)
    return np.asarray(rows.T @ maps @ columns)
