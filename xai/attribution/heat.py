"""Draws a cell's map as a reviewer is shown it, and measures how it holds under slight noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from diagnosis.vision.analysis import CLASSES, UNINFECTED
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.pipeline import Analyser, Observation
from xai.attribution import maps
from xai.attribution.methods import INTEGRATED_GRADIENTS, NEED_GRADIENTS, SHAP, TARGET, Cost
from xai.attribution.served import ServedClassifier
from xai.attribution.views import TURNS

if TYPE_CHECKING:
    from xai.attribution.classifier_adapter import ClassifierAdapter

COST = Cost(steps=12, samples=16, channels=16, standardise=True, batch=8)
BACKGROUND_CELLS = 4
# In grey levels of 255: about what two photos of one field differ by.
SLIGHT_NOISE = 2.0
# In pixels. Shares of the score swing from one pixel to the next, and only their sum tells.
SMOOTHING = {INTEGRATED_GRADIENTS: 1.5, SHAP: 1.5}


@dataclass(frozen=True)
class Heatmap:
    # What speaks for a parasite, from 0 to 255.
    levels: Array
    stability: float
    # The chance of infection that the map explains.
    score: float


class Heatmaps:
    """The maps of one bundle's classifier. Torch is loaded only once a method needs gradients."""

    def __init__(self, analyser: Analyser) -> None:
        self.analyser, self.served = analyser, ServedClassifier(analyser)

    @cached_property
    def trainable(self) -> "ClassifierAdapter":
        from xai.attribution.classifier_adapter import ClassifierAdapter

        return ClassifierAdapter(self.analyser.bundle)

    def draw(self, method: str, crop: Pixels, healthy: Pixels) -> Heatmap:
        noise = np.random.default_rng(0).normal(0, SLIGHT_NOISE, crop.shape)
        crops = np.stack([crop, (crop + noise).clip(0, 255).round().astype(np.uint8)])
        if method in NEED_GRADIENTS:
            views = self.served.view_count(crop)
            drawn = self.trainable.attribute(method, crops, views, healthy, COST)
        else:
            # In one view alone, the peak often falls beside the ring.
            drawn = self.served.score_cam(crops, len(TURNS), COST)
        clean, noisy = (_as_shown(method, values) for values in drawn)
        score = float(self.analyser.look(crop[None])[0, TARGET])
        return Heatmap(clean, maps.stability(clean, noisy), score)


def healthy_crops(seen: Observation) -> Pixels:
    """The field's most plainly uninfected cells, for SHAP to compare a cell with."""
    plainest = seen.probabilities[:, CLASSES.index(UNINFECTED)].argsort(kind="stable")
    return seen.crops[plainest[-BACKGROUND_CELLS:]]


def _as_shown(method: str, values: Array) -> Array:
    if method in SMOOTHING:
        values = cv2.GaussianBlur(values, (0, 0), SMOOTHING[method])
    return np.asarray((maps.normalise(values.clip(0)) * 255).round(), np.uint8)
