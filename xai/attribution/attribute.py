"""Draws any of the four methods' maps for a torch model."""

from torch import Tensor

from diagnosis.vision.arrays import Array
from xai.attribution import cams, paths
from xai.attribution.methods import GRAD_CAM, INTEGRATED_GRADIENTS, SCORE_CAM, SHAP, Cost
from xai.attribution.subject import Subject

_METHODS = {
    GRAD_CAM: cams.grad_cam,
    SCORE_CAM: cams.score_cam,
    INTEGRATED_GRADIENTS: paths.integrated_gradients,
    SHAP: paths.shap,
}


def attribute(
    method: str, subject: Subject, images: Tensor, target: int, cost: Cost | None = None
) -> Array:
    """A map for each image, of its size: higher where it speaks for the class `target`."""
    if method not in _METHODS:
        raise ValueError(f"{method!r} is not one of {', '.join(_METHODS)}.")
    if images.shape[1:] != subject.baseline.shape:
        raise ValueError(
            f"Images of shape {tuple(images.shape)} are not a batch of the baseline's shape, "
            f"{tuple(subject.baseline.shape)}."
        )
    if subject.model.training:
        raise ValueError("The model is in training mode, where explaining would change it.")
    return _METHODS[method](subject, images, target, cost or Cost())
