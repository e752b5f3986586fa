"""The methods' names, and what may be spent on each."""

from dataclasses import dataclass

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
# Methods of one family, which ought to agree: by region, and by pixel.
PAIRS = ((GRAD_CAM, SCORE_CAM), (INTEGRATED_GRADIENTS, SHAP))


@dataclass(frozen=True)
class Cost:
    """Each count is a number of passes through the model, for every image."""

    # Points on the path of Integrated Gradients.
    steps: int = 32
    # Draws of a background image and a point on the path from it, for SHAP.
    samples: int = 64
    # Score-CAM tries this many of a layer's channels, those that vary most. None is all.
    channels: int | None = 64
    # Images in memory at once.
    batch: int = 32
