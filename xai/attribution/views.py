"""The test-time augmentation of `Analyser.look`, on arrays or tensors with channels first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from diagnosis.vision.arrays import Array
from xai.attribution.upsampling import unstride


def _half_turn(images: Any) -> Any:
    backwards = list(reversed(range(images.shape[-1])))
    return images[..., backwards, :][..., backwards]


# Each undoes itself.
TURNS = (
    lambda images: images,
    _half_turn,
    lambda images: images.swapaxes(2, 3),
    lambda images: _half_turn(images.swapaxes(2, 3)),
)


def merge_views(count: int, maps: Array, size: Sequence[int]) -> Array:
    """Enlarge the maps of the first `count` views, turn each back, and average them."""
    views = np.split(unstride(maps, size), count)
    return np.asarray(np.mean([turn(view) for turn, view in zip(TURNS, views, strict=False)], 0))
