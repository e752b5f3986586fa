"""A site adapter: a linear correction to a bundle's log-odds of infection.

It reads the classifier's pooled features and a few measures of the stain's colour. The fitted
threshold is folded into the bias, so an adapted probability is read against the bundle's own
thresholds. `continual.method.adapter_fitting` fits one.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import cv2
import numpy as np

from diagnosis.vision.analysis import CLASSES, UNINFECTED, Analysis
from diagnosis.vision.arrays import Array, Boxes, Pixels
from diagnosis.vision.calibration import Calibration, classified
from diagnosis.vision.images import Picture
from diagnosis.vision.lighting import WHITE

if TYPE_CHECKING:
    from diagnosis.vision.pipeline import Analyser, Observation

# An adapter looks at the cells that the bundle shows, and at this many of its likeliest.
LIKELIEST = 32
MOST_CANDIDATES = 200

SIDE = 32
_RADII = np.hypot(*(np.indices((SIDE, SIDE)) - (SIDE - 1) / 2)) / SIDE
# The middle of a cell, and nearly all of it.
DISCS = (_RADII < 0.19, _RADII < 0.345)
# The median comes first, since the others are measured from it.
QUANTILES = np.array([0.5, 0.01, 0.1, 0.9, 0.97, 0.995])
# Red, green and blue, then their differences.
CHANNELS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, -1, 0], [1, 0, -1], [0, -1, 1]], "f4")
COLOUR_FEATURES = len(DISCS) * len(QUANTILES) * len(CHANNELS)
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / (WHITE + 1))


@dataclass(frozen=True)
class Candidates:
    """The cells of one field that an adapter may call differently from its bundle."""

    # Their places in the observation.
    indices: Array
    boxes: Boxes
    log_odds: Array
    # In 16 bits, as they are stored, so that fitting and serving see the same numbers.
    features: Array

    @classmethod
    def of(cls, seen: "Observation", calibration: Calibration) -> Self:
        p_infected = calibration.p_infected(seen.probabilities, seen.detector_scores)
        ranked = np.argsort(-p_infected, kind="stable")
        ranked = ranked[classified(seen.probabilities)[ranked]]
        not_red = seen.probabilities.argmax(1) != CLASSES.index(UNINFECTED)
        shown = (p_infected >= calibration.doubt_threshold) | not_red | seen.stained
        indices = ranked[shown[ranked] | (np.arange(len(ranked)) < LIKELIEST)][:MOST_CANDIDATES]
        features = np.hstack([seen.features[indices], colour_features(seen.crops[indices])])
        return cls(
            indices,
            seen.boxes[indices],
            log_odds(p_infected[indices]),
            # The root keeps a few strong features from outweighing the rest.
            (np.sign(features) * np.sqrt(np.abs(features))).astype(np.float16),
        )


@dataclass(frozen=True)
class Adapter:
    weights: Array
    slope: float
    bias: float

    def adjust(self, log_odds: Array, features: Array) -> Array:
        weights = self.weights.astype(np.float32)
        return np.asarray(self.slope * log_odds + features.astype(np.float32) @ weights + self.bias)

    def p_infected(self, seen: "Observation", cells: Candidates, calibration: Calibration) -> Array:
        """Give each observed cell's probability. What the bundle shows stays at least doubtful."""
        alone = calibration.p_infected(seen.probabilities, seen.detector_scores)
        adapted = alone.copy()
        if len(cells.indices):
            adjusted = self.adjust(cells.log_odds, cells.features)
            adapted[cells.indices] = 1 / (1 + np.exp(-adjusted.clip(-30, 30)))
        doubt = calibration.doubt_threshold
        return np.where(alone.round(5) >= doubt, np.maximum(adapted, doubt), adapted)

    def as_json(self) -> dict[str, Any]:
        return {"weights": self.weights.round(6).tolist(), "slope": self.slope, "bias": self.bias}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(np.array(stored["weights"]), stored["slope"], stored["bias"])


def decide_adapted(
    analyser: "Analyser", adapter: Adapter | None, picture: Picture, seen: "Observation"
) -> tuple[Analysis, Candidates]:
    """Call the observed cells, through the adapter if there is one."""
    calibration = analyser.bundle.calibration
    candidates = Candidates.of(seen, calibration)
    p_infected = adapter.p_infected(seen, candidates, calibration) if adapter else None
    return analyser.decide(picture, seen, p_infected), candidates


def log_odds(probability: Array | float) -> Array:
    bounded = np.clip(probability, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(bounded / (1 - bounded)))


def colour_features(crops: Pixels) -> Array:
    """Measure quantiles of each crop's optical density, in each colour and between colours.

    The classifier is trained to ignore a stain's hue, yet within one lab hue tells a parasite from
    debris.
    """
    if not len(crops):
        return np.empty((0, COLOUR_FEATURES), np.float32)
    strip = crops.reshape(-1, *crops.shape[2:])
    small = cv2.resize(strip, (SIDE, SIDE * len(crops)), interpolation=cv2.INTER_AREA)
    densities = _DENSITY[np.asarray(small, np.uint8).reshape(-1, SIDE, SIDE, 3)]
    parts = []
    for disc in DISCS:
        ranked = np.sort(CHANNELS @ densities[:, disc].swapaxes(1, 2))
        quantiles = ranked[..., (QUANTILES * (disc.sum() - 1)).round().astype(int)]
        quantiles[..., 1:] -= quantiles[..., :1]
        parts.append(quantiles.reshape(len(crops), -1))
    return np.hstack(parts)
