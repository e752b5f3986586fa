"""What a photo looks like, in a few numbers, and whether such numbers have shifted."""

from collections.abc import Sequence

import numpy as np

from diagnosis.vision.arrays import Pixels

RECENT, EARLIER = 20, 200
# Several figures are looked at after every slide, so the level is strict.
SIGNIFICANCE = 0.001
LEAST_CHANGE = 0.15


def appearance(pixels: Pixels) -> dict[str, float]:
    """The background's brightness, and the stain's depth and its hue, as red over green."""
    step = max(max(pixels.shape[:2]) // 128, 1)
    sample = pixels[::step, ::step].reshape(-1, 3).astype(float) + 1
    lit = sample[sample.max(1) >= sample.max() / 4]
    background, stained = np.percentile(lit, [90, 20], axis=0)
    density = np.log(background / stained) + 0.02
    return {
        "brightness": round(float(background.mean()), 1),
        "depth": round(float(density[1]), 3),
        "hue": round(float(density[0] / density[1]), 3),
    }


def shift(newest_first: Sequence[float]) -> tuple[float, float] | None:
    """The earlier mean and the recent one, if they differ by more than chance and by enough."""
    recent, earlier = newest_first[:RECENT], newest_first[RECENT : RECENT + EARLIER]
    if len(earlier) < RECENT:
        return None
    before, now = float(np.mean(earlier)), float(np.mean(recent))
    if abs(now - before) <= LEAST_CHANGE * abs(before):
        return None
    from scipy.stats import mannwhitneyu  # Slow to load, and every command loads this module.

    return (before, now) if mannwhitneyu(recent, earlier).pvalue < SIGNIFICANCE else None
