"""A cell's map as a reviewer is shown it, and how well it holds under slight noise."""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Pixels
from xai.attribution import maps
from xai.attribution.attribute import attribute
from xai.attribution.classifier_adapter import TARGET, as_images
from xai.attribution.methods import INTEGRATED_GRADIENTS, SHAP, Cost
from xai.attribution.subject import Subject

COST = Cost(steps=12, samples=16, channels=16, batch=8)
# In grey levels of 255: about what two photos of one field differ by.
SLIGHT_NOISE = 2.0
# In pixels. Shares of the score swing from one pixel to the next, and only their sum tells.
SMOOTHING = {INTEGRATED_GRADIENTS: 1.5, SHAP: 1.5}


@dataclass(frozen=True)
class Heat:
    # What speaks for a parasite, from 0 to 255.
    levels: Array
    stability: float


def draw(method: str, subject: Subject, crop: Pixels) -> Heat:
    noise = np.random.default_rng(0).normal(0, SLIGHT_NOISE, crop.shape)
    images = as_images(np.stack([crop, (crop + noise).clip(0, 255)]))
    clean, noisy = (
        _as_shown(method, values) for values in attribute(method, subject, images, TARGET, COST)
    )
    return Heat(clean, maps.stability(clean, noisy))


def _as_shown(method: str, values: Array) -> Array:
    if method in SMOOTHING:
        values = cv2.GaussianBlur(values, (0, 0), SMOOTHING[method])
    return np.asarray((maps.normalise(values.clip(0)) * 255).round(), np.uint8)
