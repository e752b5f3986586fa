"""What a strategy's penalty is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn

Objective = Callable[[nn.Module, Any], Tensor]
Sampler = Callable[[np.random.Generator, int], Any]


@dataclass(frozen=True)
class Distance:
    """How far a model's forward pass lies from its parent's."""

    between: Callable[[Any, Any], Tensor]
    # The submodule that gives the feature maps, where the model's output does not hold them.
    maps_layer: str = ""


@dataclass(frozen=True)
class PenaltyContext:
    """One model's update."""

    # A copy of the model as it was before. It is never trained.
    parent: nn.Module
    # The loss on the labels alone.
    loss: Objective
    # Batches like those that the parent learnt from, as near as can be had.
    earlier: Sampler
    seed: int
    distance: Distance


# Takes the context, the objective so far and λ. Gives the objective with its term added.
Penalty = Callable[[PenaltyContext, Objective, float], Objective]


def freeze_batchnorm(model: nn.Module) -> nn.Module:
    """Set training mode, but keep the batch statistics that the model came with.

    One site's would replace them within a few dozen steps, which no penalty on weights could stop.
    """
    for module in model.train().modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eval()
    return model
