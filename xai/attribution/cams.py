"""Class activation maps: a layer's channels, weighted and added up.

With a fine layer, two maps are multiplied. The last layer knows what it sees but only roughly
where, and the early one knows where but also answers to edges and specks.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from xai.attribution.methods import Cost
from xai.attribution.subject import LogOdds, Subject


def grad_cam(subject: Subject, images: Tensor, target: int, cost: Cost) -> Tensor:
    """Each channel weighs its mean gradient."""
    return torch.cat([_grad_cam(subject, batch, target) for batch in images.split(cost.batch)])


@torch.no_grad()
def score_cam(subject: Subject, images: Tensor, target: int, cost: Cost) -> Tensor:
    """Each channel weighs the score of the image seen through it."""
    maps = []
    for image in images.split(1):
        with _tapped(subject.layers) as outputs:
            subject.model(image)
        parts = [_score_cam(subject, image, _as_grid(output), target, cost) for output in outputs]
        maps.append(torch.stack(parts).prod(0))
    return torch.stack(maps)


def _grad_cam(subject: Subject, images: Tensor, target: int) -> Tensor:
    with torch.enable_grad(), _tapped(subject.layers) as outputs:
        scores = LogOdds(subject.model, target)(images)
        weights = [_as_grid(each) for each in torch.autograd.grad(scores.sum(), outputs)]
    # An early layer's gradient changes sign from place to place, so its mean would say nothing.
    weights[-1] = weights[-1].mean((2, 3), keepdim=True)
    parts = [
        subject.enlarge((weight * _as_grid(output.detach())).sum(1, True), images.shape[2:])
        for weight, output in zip(weights, outputs, strict=True)
    ]
    return torch.cat(parts, 1).relu().prod(1)


def _score_cam(subject: Subject, image: Tensor, output: Tensor, target: int, cost: Cost) -> Tensor:
    varied = output.var((2, 3)).sum(0).argsort(descending=True, stable=True)[: cost.channels]
    channels = subject.enlarge(output[:, varied], image.shape[2:]).transpose(0, 1)
    masks = channels - channels.amin((2, 3), keepdim=True)
    masks /= masks.amax((2, 3), keepdim=True).clamp(min=1e-12)
    score = LogOdds(subject.model, target)
    scores = [score(subject.baseline.lerp(image, some)) for some in masks.split(cost.batch)]
    return (torch.cat(scores).softmax(0)[..., None] * channels[:, 0]).sum(0).relu()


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
