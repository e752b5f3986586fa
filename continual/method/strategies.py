"""A strategy says what is kept of earlier sites, and what is added to each model's loss."""

import math
from dataclasses import dataclass

from continual.method import selection
from diagnosis.training.schedule import Schedule


@dataclass(frozen=True)
class Strategy:
    # Chooses among an earlier site's training fields.
    select: selection.Selector = selection.nothing
    # Whether those fields are trained on. If not, only the penalty sees them.
    replays: bool = True
    # A `penalty.Penalty`, given by name so that listing the strategies loads no torch.
    penalty: str = ""
    weight: float = 0.0
    trains: bool = True


DISTILLATION = "continual.method.distillation:distil"
DEFAULT = "confidence_replay"
STRATEGIES = {
    "baseline": Strategy(trains=False),
    "fine_tuning": Strategy(),
    "joint": Strategy(selection.everything),
    "ewc": Strategy(
        selection.at_random, replays=False, penalty="continual.method.ewc:consolidate", weight=10
    ),
    "lwf": Strategy(penalty=DISTILLATION, weight=1),
    "naive_replay": Strategy(selection.at_random),
    DEFAULT: Strategy(selection.least_confident),
}


@dataclass(frozen=True)
class Plan:
    """All that decides an update, but for its data and its parent."""

    strategy: str = DEFAULT
    # λ of EWC or LwF. None takes the strategy's own.
    weight: float | None = None
    # λ of a distillation from the parent, which keeps what no buffer holds.
    retention: float = 0.0
    steps: int = 300
    learning_rate: float = 3e-4
    tiles: int = 16
    crops: int = 64
    seed: int = 0

    def schedule(self, step_share: float, batch: int) -> Schedule:
        # Decay would pull the weights toward zero, and so away from what the parent knew.
        return Schedule(
            math.ceil(self.steps * step_share), batch, self.learning_rate, weight_decay=0
        )

    def penalties(self) -> dict[str, float]:
        strategy = STRATEGIES[self.strategy]
        weights = {DISTILLATION: self.retention}
        weights[strategy.penalty] = strategy.weight if self.weight is None else self.weight
        return {name: weight for name, weight in weights.items() if name and weight}
