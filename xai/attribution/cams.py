"""Class activation maps: a layer's channels, weighted and added up."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from xai.attribution.methods import Cost
from xai.attribution.subject import LogOdds, Subject


def grad_cam(subject: Subject, images: Tensor, target: int, cost: Cost) -> Tensor:
    """Each channel weighs its mean gradient."""
    maps = []
    for batch in images.split(cost.batch):
        with torch.enable_grad(), _tapped(subject.layer) as outputs:
            scores = LogOdds(subject.model, target)(batch)
            (gradients,) = torch.autograd.grad(scores.sum(), outputs)
        weights = subject.arrange(gradients).mean((2, 3), keepdim=True)
        maps.append((weights * subject.arrange(outputs[0].detach())).sum(1, keepdim=True))
    return _enlarge(torch.cat(maps), images)[:, 0].relu()


@torch.no_grad()
def score_cam(subject: Subject, images: Tensor, target: int, cost: Cost) -> Tensor:
    """Each channel weighs the score of the image seen through it."""
    score, maps = LogOdds(subject.model, target), []
    for image in images.split(1):
        with _tapped(subject.layer) as outputs:
            subject.model(image)
        channels = subject.arrange(outputs[0])[0]
        varied = channels.var((1, 2)).argsort(descending=True, stable=True)[: cost.channels]
        channels = _enlarge(channels[varied, None], image)
        masks = channels - channels.amin((2, 3), keepdim=True)
        masks /= masks.amax((2, 3), keepdim=True).clamp(min=1e-12)
        scores = [score(subject.baseline.lerp(image, some)) for some in masks.split(cost.batch)]
        weights = torch.cat(scores).softmax(0)
        maps.append((weights[..., None] * channels[:, 0]).sum(0))
    return torch.stack(maps).relu()


@contextmanager
def _tapped(layer: nn.Module) -> Iterator[list[Tensor]]:
    """Collect the layer's output, cut off from what came before, so frozen models work too."""
    outputs: list[Tensor] = []

    def tap(module: nn.Module, inputs: object, output: Tensor) -> Tensor:
        outputs.append(output.detach().requires_grad_())
        # A copy, which the next layer may change in place.
        return outputs[-1].clone()

    with layer.register_forward_hook(tap):
        yield outputs


def _enlarge(maps: Tensor, images: Tensor) -> Tensor:
    return interpolate(maps, images.shape[2:], mode="bilinear")
