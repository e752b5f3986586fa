"""A bundle's calls on checked fields, as counts that add up, and the rates that follow."""

from dataclasses import astuple, dataclass
from typing import Any, Self

LEVELS = ("cell", "image")
METRICS = tuple(
    f"{level}_{rate}" for level in LEVELS for rate in ("sensitivity", "specificity", "accuracy")
)


@dataclass(frozen=True)
class Share:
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
class Tally:
    found: int = 0
    missed: int = 0
    false_alarms: int = 0
    cleared: int = 0
    images_found: int = 0
    images_missed: int = 0
    images_false_alarms: int = 0
    images_cleared: int = 0
    # By how many red cells each field's count is out, and of how many.
    miscounted: int = 0
    counted: int = 0

    @classmethod
    def of_field(
        cls, found: int, missed: int, false_alarms: int, cleared: int, count_error: float | None
    ) -> Self:
        """An image is called positive if any cell in it is."""
        positive, called = found + missed > 0, found + false_alarms > 0
        image = positive and called, positive and not called, called and not positive
        counted = 0 if count_error is None else found + missed + false_alarms + cleared
        miscounted = round(abs(count_error or 0) * counted)
        counts = [found, missed, false_alarms, cleared, *image, not any(image), miscounted, counted]
        return cls(*map(int, counts))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def share(self, metric: str) -> Share:
        level, _, rate = metric.partition("_")
        found, missed, false_alarms, cleared = astuple(self)[LEVELS.index(level) * 4 :][:4]
        return {
            "sensitivity": Share(found, found + missed),
            "specificity": Share(cleared, cleared + false_alarms),
            "accuracy": Share(found + cleared, found + missed + false_alarms + cleared),
        }[rate]

    @property
    def sensitivity(self) -> Share:
        return self.share("cell_sensitivity")

    @property
    def false_alarm_rate(self) -> Share:
        return Share(self.false_alarms, self.false_alarms + self.cleared)

    @property
    def count_error(self) -> float | None:
        return self.miscounted / self.counted if self.counted else None
