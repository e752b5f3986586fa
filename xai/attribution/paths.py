"""Gradients added up along a path to the image. Each pixel gets a signed share of the score.

Captum and shap take seconds to import, so a process that only draws Grad-CAM never does.
"""

import numpy as np
import torch
from torch import Tensor

from diagnosis.vision.arrays import Array
from xai.attribution.methods import Cost
from xai.attribution.subject import LogOdds, Subject, as_array


def integrated_gradients(subject: Subject, images: Tensor, target: int, cost: Cost) -> Array:
    """The shares add up to the image's score less that of the path's start."""
    from captum.attr import IntegratedGradients

    method = IntegratedGradients(LogOdds(subject.model, target))
    start = subject.baseline if subject.start is None else subject.start
    shares = [
        method.attribute(
            image,
            start[None],
            target=0,
            n_steps=cost.steps,
            internal_batch_size=cost.batch,
        )
        for image in images.split(1)
    ]
    return as_array(torch.cat(shares).sum(1))


def shap(subject: Subject, images: Tensor, target: int, cost: Cost) -> Array:
    """Expected gradients. All images get the same draws, so two maps differ by the images alone."""
    from shap import GradientExplainer

    explainer = GradientExplainer(
        LogOdds(subject.model, target).eval(), subject.background, batch_size=cost.batch
    )
    # shap seeds NumPy's global generator, which a caller may be using.
    state = np.random.get_state()
    try:
        with torch.enable_grad():
            shares = [
                explainer.shap_values(image, cost.samples, rseed=0) for image in images.split(1)
            ]
    finally:
        np.random.set_state(state)
    # The axis of the model's outputs, here one, comes last.
    return np.asarray(np.concatenate(shares).squeeze(4).sum(1), np.float32)
