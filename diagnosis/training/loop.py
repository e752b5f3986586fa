"""The one training loop. What is learnt is all in its arguments: a model, batches and a loss."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from diagnosis.training.precision import autocast
from diagnosis.training.schedule import Schedule

Batch = TypeVar("Batch")
CHECKPOINT_EVERY = 100


def fit(
    model: nn.Module,
    draw_batch: Callable[[np.random.Generator, int], Batch],
    objective: Callable[[nn.Module, Batch], Tensor],
    schedule: Schedule,
    *,
    seed: int,
    checkpoint: Path,
    on_step: Callable[[int], None] = lambda steps: None,
) -> None:
    """Train in place, on a GPU if there is one, going on from `checkpoint` if it exists.

    A step's batch depends on the seed and the step alone, so a resumed run ends with the very
    weights of an unbroken one. `on_step` is told how many steps are done, and may raise to stop.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model.to(device).to(memory_format=torch.channels_last).train()
    optimiser = _optimiser(model, schedule)
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device, weights_only=True)
        model.load_state_dict(state["model"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["steps"]
        # The run may have been cut off between saving this step and telling of it.
        on_step(done)

    losses = []
    steps = tqdm(
        range(done, schedule.steps), checkpoint.stem, schedule.steps, initial=done, mininterval=2
    )
    for step in steps:
        rng = np.random.default_rng([seed, step])
        torch.manual_seed(int(rng.integers(2**62)))
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate_at(step)
        with autocast(device, schedule.mixed_precision):
            loss = objective(model, draw_batch(rng, schedule.batch))
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 10.0, error_if_nonfinite=True)
        optimiser.step()
        losses.append(loss.item())
        steps.set_postfix(loss=f"{np.mean(losses[-100:]):.3f}", refresh=False)
        if (step + 1) % CHECKPOINT_EVERY == 0 or step + 1 == schedule.steps:
            _save(checkpoint, model, optimiser, step + 1)
        on_step(step + 1)
    model.cpu().eval()


def _optimiser(model: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in trained if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, schedule.learning_rate, betas=(0.9, 0.99), fused=True)


def _save(path: Path, model: nn.Module, optimiser: torch.optim.Optimizer, steps: int) -> None:
    partial = path.with_suffix(".partial")
    state = {"model": model.state_dict(), "optimiser": optimiser.state_dict(), "steps": steps}
    torch.save(state, partial)
    partial.replace(path)
