"""Class activation maps: a layer's channels, weighted and added up.

With a fine layer, two maps are multiplied. The last layer knows what it sees but only roughly
where, and the early one knows where but also answers to edges and specks.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from diagnosis.vision.arrays import Array
from xai.attribution.methods import Cost
from xai.attribution.score_cam import score_cam as score_cam_of
from xai.attribution.subject import LogOdds, Subject, as_array


def grad_cam(subject: Subject, images: Tensor, target: int, cost: Cost) -> Array:
    """Weigh each channel by its mean gradient."""
    return np.concatenate([_grad_cam(subject, batch, target) for batch in images.split(cost.batch)])


@torch.no_grad()
def score_cam(subject: Subject, images: Tensor, target: int, cost: Cost) -> Array:
    """Weigh each channel by the score of the image seen through it."""
    log_odds, baseline = LogOdds(subject.model, target), as_array(subject.baseline)

    def score(masked: Array) -> Array:
        return as_array(log_odds(torch.from_numpy(masked).to(images))[:, 0])

    maps = []
    for image in images:
        with _tapped(subject.layers) as outputs:
            subject.model(image[None])
        layers = [as_array(_as_grid(output)) for output in outputs]
        maps.append(score_cam_of(as_array(image), baseline, layers, score, subject.enlarge, cost))
    return np.stack(maps)


def _grad_cam(subject: Subject, images: Tensor, target: int) -> Array:
    with torch.enable_grad(), _tapped(subject.layers) as outputs:
        scores = LogOdds(subject.model, target)(images)
        weights = [_as_grid(each) for each in torch.autograd.grad(scores.sum(), outputs)]
    # An early layer's gradient changes sign from place to place, so its mean would say nothing.
    weights[-1] = weights[-1].mean((2, 3), keepdim=True)
    parts = [
        subject.enlarge(as_array((weight * _as_grid(output)).sum(1, True)), images.shape[2:])
        for weight, output in zip(weights, outputs, strict=True)
    ]
    return np.asarray(np.concatenate(parts, 1).clip(0).prod(1))


def _as_grid(output: Tensor) -> Tensor:
    """A CNN layer's maps as they are, or a transformer's patch tokens laid out in their square."""
    if output.ndim == 4:
        return output
    side = math.isqrt(output.shape[1])
    return output[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))


@contextmanager
def _tapped(layers: list[nn.Module]) -> Iterator[list[Tensor]]:
    """Collect the layers' outputs, the earliest first. They take gradients in frozen models too."""
    outputs: list[Tensor] = []

    def tap(module: nn.Module, inputs: object, output: Tensor) -> Tensor:
        outputs.append(output.requires_grad_())
        # A copy, which the next layer may change in place.
        return output.clone()

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(tap))
        yield outputs
