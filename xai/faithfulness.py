"""Measures a map's faithfulness by inserting and deleting the patches that it favours."""

from collections.abc import Callable

import numpy as np

from diagnosis.vision.arrays import Array, Pixels

# The paper's 16 px patches of a 224 px cell. A smaller picture keeps their number.
GRID = 14
PATCHES = GRID * GRID
RANDOM_ORDERS = 5

# From a batch of pictures to the probability of the class that is explained.
Confidence = Callable[[Pixels], Array]


def ranked_patches(saliency: Array, rng: np.random.Generator) -> Array:
    """Most salient first. Ties fall at random, so a map's blank part favours no corner."""
    patches = _patch_numbers(saliency.shape).ravel()
    means = np.bincount(patches, saliency.ravel()) / np.bincount(patches)
    return np.lexsort((rng.random(PATCHES), -means))


def curves(
    confidence: Confidence, pixels: Pixels, blank: Pixels, order: Array, steps: int
) -> Array:
    """Two rows: confidence as patches are inserted into `blank`, and as they give way to it."""
    turn = np.argsort(order)[_patch_numbers(pixels.shape)]
    counts = np.linspace(0, PATCHES, steps + 1).round()
    taken = (turn < counts[:, None, None])[..., None]
    return np.stack(
        [confidence(np.where(taken, pixels, blank)), confidence(np.where(taken, blank, pixels))]
    )


def random_curves(
    confidence: Confidence, pixels: Pixels, blank: Pixels, rng: np.random.Generator, steps: int
) -> Array:
    """The baseline that a map has to beat."""
    orders = [rng.permutation(PATCHES) for _ in range(RANDOM_ORDERS)]
    return np.stack([curves(confidence, pixels, blank, order, steps) for order in orders]).mean(0)


def area(curve: Array) -> Array:
    """Under the last axis, from 0 to 1. A good map's is large for insertion, small for deletion."""
    return np.asarray(np.trapezoid(curve, dx=1 / (curve.shape[-1] - 1)))


def _patch_numbers(shape: tuple[int, ...]) -> Array:
    rows, columns = (np.arange(length) * GRID // length for length in shape[:2])
    return np.asarray(rows[:, None] * GRID + columns)
