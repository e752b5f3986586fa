"""A bundle's calls on checked fields, as counts that add up, and the rates that follow."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any, Self

LEVELS = ("cell", "image")
METRICS = tuple(
    f"{level}_{rate}" for level in LEVELS for rate in ("sensitivity", "specificity", "accuracy")
)


@dataclass(frozen=True)
class Rate:
    count: int
    total: int

    @property
    def value(self) -> float | None:
        return self.count / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float] | None:
        if not self.total:
            return None
        from scipy.stats import binomtest  # Slow to load, and every command loads this module.

        low, high = binomtest(self.count, self.total).proportion_ci(method="wilson")
        return float(low), float(high)

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "value": self.value, "interval": self.interval}


@dataclass(frozen=True)
class ConfusionCounts:
    found: int = 0
    missed: int = 0
    false_alarms: int = 0
    cleared: int = 0
    images_found: int = 0
    images_missed: int = 0
    images_false_alarms: int = 0
    images_cleared: int = 0

    @classmethod
    def load(cls, stored: Sequence[int]) -> Self:
        """Read a stored list. Earlier releases put two more counts at its end."""
        return cls(*stored[: len(fields(cls))])

    @classmethod
    def of_field(cls, found: int, missed: int, false_alarms: int, cleared: int) -> Self:
        """An image is called positive if any cell in it is."""
        positive, called = found + missed > 0, found + false_alarms > 0
        image = positive and called, positive and not called, called and not positive
        counts = [found, missed, false_alarms, cleared, *image, not any(image)]
        return cls(*map(int, counts))

    def __add__(self, other: "ConfusionCounts") -> "ConfusionCounts":
        return ConfusionCounts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def rate(self, metric: str) -> Rate:
        level, _, name = metric.partition("_")
        found, missed, false_alarms, cleared = astuple(self)[LEVELS.index(level) * 4 :][:4]
        return {
            "sensitivity": Rate(found, found + missed),
            "specificity": Rate(cleared, cleared + false_alarms),
            "accuracy": Rate(found + cleared, found + missed + false_alarms + cleared),
        }[name]

    @property
    def sensitivity(self) -> Rate:
        return self.rate("cell_sensitivity")

    @property
    def false_alarm_rate(self) -> Rate:
        return Rate(self.false_alarms, self.false_alarms + self.cleared)
