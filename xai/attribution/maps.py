"""Normalises and compares maps of one image."""

import numpy as np

from diagnosis.vision.arrays import Array

# How many standard deviations above its mean a pixel must lie to stand out.
STRICTNESS = (0.5, 1.0, 2.0)


def normalise(values: Array) -> Array:
    """Stretched to run from 0 to 1. A flat map is all 0."""
    shifted = values.astype(np.float32) - values.min()
    return np.asarray(shifted / (shifted.max() or 1))


def agreement(first: Array, second: Array, k: float = 1.0) -> Array:
    """True where both maps stand out."""
    return _stands_out(first, k) & _stands_out(second, k)


def disagreement(first: Array, second: Array, k: float = 1.0) -> Array:
    """True where the difference between the normalised maps stands out."""
    return _stands_out(np.abs(normalise(first) - normalise(second)), k)


def stability(first: Array, second: Array) -> float:
    """Spearman's rank correlation. A flat map ranks nothing, and gets 0."""
    from scipy.stats import spearmanr  # Slow to import, and the web process has no use for it.

    if not (np.ptp(first) and np.ptp(second)):
        return 0.0
    return float(spearmanr(first, second, axis=None).statistic)


def _stands_out(values: Array, k: float) -> Array:
    exact = values.astype(float)
    return np.asarray(exact > exact.mean() + k * exact.std())
