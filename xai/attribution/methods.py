"""The methods' names, and what may be spent on each."""

from dataclasses import dataclass

from diagnosis.vision.analysis import CLASSES, INFECTED

GRAD_CAM = "grad_cam"
SCORE_CAM = "score_cam"
INTEGRATED_GRADIENTS = "integrated_gradients"
SHAP = "shap"
METHODS = {
    GRAD_CAM: "Grad-CAM",
    SCORE_CAM: "Score-CAM",
    INTEGRATED_GRADIENTS: "Integrated Gradients",
    SHAP: "SHAP",
}
# The one that is drawn ahead of the reviewer, and laid over the gallery.
DEFAULT = SCORE_CAM
# These run on torch, and so need the `learn` extra.
NEED_GRADIENTS = (GRAD_CAM, INTEGRATED_GRADIENTS, SHAP)
# The class that a bundle's maps explain.
TARGET = CLASSES.index(INFECTED)
# The width of the early layer. A ring is about a fifth of a crop, and its dot a fifteenth.
FINE_GRID = 16
# Methods of one family, which ought to agree: by region, and by pixel.
PAIRS = ((GRAD_CAM, SCORE_CAM), (INTEGRATED_GRADIENTS, SHAP))
# Less stable than this, a map is unreliable. It is just under where Grad-CAM's lie on clean rings.
LEAST_STABILITY = 0.7
# Below this the classifier sees no parasite, yet a map would still have its brightest spot.
LEAST_SCORE = 0.5


@dataclass(frozen=True)
class Cost:
    """Each count is a number of passes through the model, for every image."""

    # Points on the path of Integrated Gradients.
    steps: int = 32
    # Draws of a background image and a point on the path from it, for SHAP.
    samples: int = 64
    # Score-CAM tries this many of a layer's channels, those that vary most. None is all.
    channels: int | None = 64
    # Scale its scores to a spread of 1. Where they lie far apart, one channel takes all the weight.
    standardise: bool = False
    # Images in memory at once.
    batch: int = 32
