"""Sets a stream's results side by side, with each figure's spread over the folds."""

import math
from collections import defaultdict
from statistics import fmean, stdev
from typing import Any

from diagnosis.training.metrics.tables import markdown_table

COLUMNS = {
    "Sensitivity, %": ("cell_sensitivity", "average"),
    "Specificity, %": ("cell_specificity", "average"),
    "BWT, points": ("cell_sensitivity", "bwt"),
    "FWT, points": ("cell_sensitivity", "fwt"),
}
REPLAYS = ("confidence_replay", "naive_replay")


def summary(results: list[dict[str, Any]]) -> str:
    by_strategy: dict[str, dict[int, Any]] = defaultdict(dict)
    for result in results:
        by_strategy[result["strategy"]][result["fold"]] = result["metrics"]
    rows = [
        [strategy, str(len(folds))]
        + [
            _spread([each[metric][figure] for each in folds.values()])
            for metric, figure in COLUMNS.values()
        ]
        for strategy, folds in by_strategy.items()
    ]
    table = markdown_table(["Strategy", "Folds", *COLUMNS], rows)
    return "\n\n".join(filter(None, ["Mean ± standard deviation:", table, _replays(by_strategy)]))


def _spread(values: list[float | None]) -> str:
    known = [100 * value for value in values if value is not None]
    if len(known) < len(values):
        return "undefined"
    return f"{fmean(known):z.2f}" + (f" ± {stdev(known):.2f}" if len(known) > 1 else "")


def _replays(by_strategy: dict[str, dict[int, Any]]) -> str:
    """Compare the two kinds of replay fold by fold, with Student's 95% interval."""
    from scipy.special import stdtrit

    ours, theirs = (
        {fold: each["cell_sensitivity"]["average"] for fold, each in by_strategy[name].items()}
        if name in by_strategy
        else {}
        for name in REPLAYS
    )
    pairs = [(ours[fold], theirs[fold]) for fold in ours.keys() & theirs.keys()]
    gains = [100 * (one - other) for one, other in pairs if None not in (one, other)]
    if len(gains) < 2:
        return ""
    mean = fmean(gains)
    error = float(stdtrit(len(gains) - 1, 0.975)) * stdev(gains) / math.sqrt(len(gains))
    conclusion = "They differ." if abs(mean) > error else "They cannot be told apart."
    return (
        f"Confidence replay's sensitivity less naive replay's: {mean:+z.1f} points "
        f"({mean - error:+z.1f} to {mean + error:+z.1f}). {conclusion}"
    )
