"""Elastic weight consolidation: a weight is held by how much the earlier sites depend on it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from continual.method.penalty import Objective, PenaltyContext, freeze_batchnorm

FISHER_EXAMPLES = 64


def consolidate(context: PenaltyContext, objective: Objective, weight: float) -> Objective:
    importance = fisher(context, FISHER_EXAMPLES)
    # A parent that fits its data well has tiny gradients. Unscaled, λ = 10 would hold nothing.
    mean = torch.cat([value.flatten() for value in importance.values()]).mean().clamp(min=1e-30)
    importance = {name: value / mean for name, value in importance.items()}
    anchors = {name: value.detach() for name, value in context.parent.named_parameters()}

    def held(model: nn.Module, batch: Any) -> Tensor:
        moves = [
            (
                importance[name].to(value.device) * (value - anchors[name].to(value.device)) ** 2
            ).sum()
            for name, value in model.named_parameters()
        ]
        return objective(model, batch) + weight / 2 * torch.stack(moves).sum()

    return held


def fisher(context: PenaltyContext, examples: int) -> dict[str, Tensor]:
    """The diagonal of the empirical Fisher information at the parent's weights.

    Each example has a gradient of its own: in a batch's they would cancel before being squared.
    """
    model, rng = freeze_batchnorm(context.parent), np.random.default_rng(context.seed)
    total = {name: torch.zeros_like(value) for name, value in model.named_parameters()}
    for _ in range(examples):
        context.loss(model, context.earlier(rng, 1)).backward()
        for name, value in model.named_parameters():
            if value.grad is not None:
                total[name] += value.grad**2 / examples
        model.zero_grad()
    return total
