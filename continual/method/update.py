"""Updates a bundle's three models on one site, by any strategy, through the one training loop."""

import copy
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from torch import Tensor, nn

from continual.method import batches
from continual.method.penalty import Objective, Penalty, PenaltyContext, freeze_batchnorm
from continual.method.strategies import STRATEGIES, Plan
from continual.method.tasks import TRAINING
from diagnosis.training.data.scenes import Scene
from diagnosis.training.labels.fields import LabelError, LabelledField
from diagnosis.training.loop import fit
from diagnosis.training.models.networks import trainable_models
from diagnosis.vision.bundle import MODEL_NAMES, Bundle


def update(
    parent: Bundle,
    new: list[LabelledField],
    replayed: list[list[LabelledField]],
    plan: Plan,
    work: Path,
    on_step: Callable[[int, int], None] = lambda done, total: None,
    prepare: Callable[[tuple[LabelledField, ...]], list[Scene]] | None = None,
) -> dict[str, nn.Module]:
    """Train copies of the parent's models, going on from the checkpoints in `work`.

    `replayed` has a list of fields for each earlier site.
    """
    strategy, models = STRATEGIES[plan.strategy], trainable_models(parent)
    if not strategy.trains:
        return models
    training = TRAINING[parent.film]
    prepare = prepare or training.prepare
    fresh = prepare(tuple(new))
    old = [scenes for fields in replayed if (scenes := prepare(tuple(fields)))]
    if not fresh:
        raise LabelError("No field has five uninfected cells boxed, so the cell size is unknown.")
    trained = [*fresh, *training.drawn_scenes(np.random.default_rng(0))]
    work.mkdir(parents=True, exist_ok=True)
    schedules = {
        name: plan.schedule(task.step_share, task.batch_size(plan))
        for name, task in training.tasks.items()
    }
    total, before = sum(schedules[name].steps for name in models), 0

    def count(steps: int) -> None:
        on_step(before + steps, total)

    for index, (name, model) in enumerate(models.items()):
        seed = plan.seed * len(MODEL_NAMES) + index
        task = training.tasks[name]
        earlier = batches.evenly(task, parent.design, old or [fresh])
        fit(
            model,
            batches.replaying(task, parent.design, trained, old if strategy.replays else []),
            _objective(
                PenaltyContext(copy.deepcopy(model), task.loss, earlier, seed, task.distance), plan
            ),
            schedules[name],
            seed=seed,
            checkpoint=work / f"{name}.checkpoint",
            on_step=count,
        )
        before += schedules[name].steps
    return models


def _objective(context: PenaltyContext, plan: Plan) -> Objective:
    def on_labels(model: nn.Module, batch: Any) -> Tensor:
        return context.loss(freeze_batchnorm(model), batch)

    objective: Objective = on_labels
    for name, weight in plan.penalties().items():
        penalty: Penalty = resolve_name(name)
        objective = penalty(context, objective, weight)
    return objective
