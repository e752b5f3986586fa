"""Learning without forgetting: the feature maps and predictions are held to the parent's."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from continual.method.penalty import Distance, Objective, PenaltyContext, freeze_batchnorm
from diagnosis.training.models.networks import split_answers

TEMPERATURE = 2.0


def distil(context: PenaltyContext, objective: Objective, weight: float) -> Objective:
    teacher, distance = freeze_batchnorm(context.parent), context.distance

    def taught(model: nn.Module, batch: Any) -> Tensor:
        with _ForwardPass(model, distance.maps_layer) as student:
            loss = objective(model, batch)
        teacher.to(student.pixels.device)
        with torch.no_grad(), _ForwardPass(teacher, distance.maps_layer) as parent:
            teacher(student.pixels)
        return loss + weight * distance.between(student, parent)

    return taught


class _ForwardPass:
    """Records a forward pass, so that the loss on the labels and this one share it."""

    pixels: Tensor
    output: Any
    maps: Tensor

    def __init__(self, model: nn.Module, maps_layer: str) -> None:
        self.model, self.maps_layer = model, maps_layer

    def __enter__(self) -> "_ForwardPass":
        self.hooks = [self.model.register_forward_hook(self._note_pass)]
        if self.maps_layer:
            layer = self.model.get_submodule(self.maps_layer)
            self.hooks.append(layer.register_forward_hook(self._note_maps))
        return self

    def __exit__(self, *error: object) -> None:
        for hook in self.hooks:
            hook.remove()

    def _note_pass(self, module: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        self.pixels, self.output = inputs[0], output

    def _note_maps(self, module: nn.Module, inputs: tuple[Any, ...], output: Tensor) -> None:
        self.maps = output


def _classifiers(student: _ForwardPass, parent: _ForwardPass) -> Tensor:
    ours, theirs = (split_answers(each.output / TEMPERATURE) for each in (student, parent))
    calls = torch.stack(
        [_divergence(*pair, 1).mean() for pair in zip(ours, theirs, strict=True)]
    ).sum()
    return calls * TEMPERATURE**2 + _maps(student.maps, parent.maps)


def _detectors(student: _ForwardPass, parent: _ForwardPass) -> Tensor:
    """As in the detector's own loss, anchors are summed, and divided by how many hold an object."""
    ours, theirs = student.output, parent.output
    objects = theirs["scores"].sigmoid()
    both = [torch.cat([s, torch.zeros_like(s)], 1) for s in (ours["scores"], theirs["scores"])]
    scores = _divergence(both[0], both[1], 1).sum()
    sides = [each["boxes"].unflatten(1, (4, -1)) for each in (ours, theirs)]
    boxes = (_divergence(sides[0], sides[1], 2).mean(1, keepdim=True) * objects).sum()
    maps = [_maps(*pair) for pair in zip(ours["feats"], theirs["feats"], strict=True)]
    calls: Tensor = (scores + boxes) / objects.sum().clamp(min=1)
    return calls + torch.stack(maps).mean()


def _divergence(logits: Tensor, target: Tensor, axis: int) -> Tensor:
    return functional.kl_div(
        logits.log_softmax(axis), target.log_softmax(axis), reduction="none", log_target=True
    ).sum(axis)


def _maps(maps: Tensor, target: Tensor) -> Tensor:
    """Give the squared error relative to the parent's maps, so that one λ suits every layer."""
    return functional.mse_loss(maps, target) / target.square().mean().clamp(min=1e-6)


CLASSIFIERS = Distance(_classifiers, "neck")
DETECTORS = Distance(_detectors)
