"""How long and how hard a model is trained."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    learning_rate: float
    weight_decay: float = 0.03
    # Ignored on a processor without bfloat16 arithmetic.
    mixed_precision: bool = False

    def rate_at(self, step: int) -> float:
        """A short linear warm-up, then half a cosine."""
        warm = min((step + 1) / min(100, self.steps / 10), 1)
        return self.learning_rate * warm * (1 + math.cos(math.pi * step / self.steps)) / 2
