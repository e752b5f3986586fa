"""The arithmetic of a result. Imports no Django."""

from dataclasses import dataclass
from fractions import Fraction

ASSUMED_RED_CELLS_PER_UL = 5_000_000
# Counts within a quarter of each other agree, as in WHO's competence assessments.
COUNT_TOLERANCE = 0.25

POSITIVE = "positive"
NONE_SEEN = "none_seen"
INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Counts:
    """`red_cells` includes all the others but `set_aside`."""

    red_cells: int = 0
    asexual: int = 0
    gametocytes: int = 0
    unsure: int = 0
    # Confirmed parasites left out of the count: in a rejected field, or under a manual count.
    set_aside: int = 0

    @property
    def parasites(self) -> int:
        return self.asexual + self.gametocytes


@dataclass(frozen=True)
class Finding:
    outcome: str
    red_cells: int
    asexual: int
    gametocytes: int
    unsure: int
    red_cells_per_ul: int
    urgent: bool
    # These are None when no red cell was counted.
    percent: float | None = None
    percent_low: float | None = None
    percent_high: float | None = None
    per_ul: int | None = None
    per_ul_low: int | None = None
    per_ul_high: int | None = None
    # The density that could have been missed; only when no parasite was confirmed.
    missed_per_ul: int | None = None
    # "unsure_cells", "too_few_cells" or "parasites_set_aside".
    inconclusive_because: str = ""


def interval(infected: int, red_cells: int) -> tuple[float, float]:
    """The exact (Clopper-Pearson) 95% interval of a share, which holds for a single parasite."""
    from scipy.special import betaincinv  # Slow to import, and every command loads this module.

    healthy = red_cells - infected
    low = float(betaincinv(infected, healthy + 1, 0.025)) if infected else 0.0
    high = float(betaincinv(infected + 1, healthy, 0.975)) if healthy else 1.0
    return low, high


def assess(
    counts: Counts,
    *,
    minimum_cells: int,
    urgent_percent: float,
    sensitivity: float = 1.0,
    red_cells_per_ul: int | None = None,
) -> Finding:
    density = red_cells_per_ul or ASSUMED_RED_CELLS_PER_UL
    doubt = "" if counts.parasites else _doubt(counts, minimum_cells)
    outcome = POSITIVE if counts.parasites else INCONCLUSIVE if doubt else NONE_SEEN
    tallies = (counts.red_cells, counts.asexual, counts.gametocytes, counts.unsure)
    if not counts.red_cells:
        return Finding(outcome, *tallies, density, urgent=False, inconclusive_because=doubt)

    share = Fraction(counts.asexual, counts.red_cells)
    low, high = interval(counts.asexual, counts.red_cells)
    missed = min(1.0, 3 / counts.red_cells / sensitivity)
    return Finding(
        outcome,
        *tallies,
        density,
        # Exact fractions, so that a share right on the limit is urgent.
        urgent=counts.asexual > 0 and 100 * share >= Fraction(str(urgent_percent)),
        percent=float(100 * share),
        percent_low=100 * low,
        percent_high=100 * high,
        per_ul=round(share * density),
        per_ul_low=round(low * density),
        per_ul_high=round(high * density),
        missed_per_ul=None if counts.parasites else round(missed * density),
        inconclusive_because=doubt,
    )


def _doubt(counts: Counts, minimum_cells: int) -> str:
    if counts.set_aside:
        return "parasites_set_aside"
    if counts.unsure:
        return "unsure_cells"
    if counts.red_cells < max(minimum_cells, 1):
        return "too_few_cells"
    return ""


def counts_agree(one: Finding, other: Finding) -> bool:
    """Within a quarter of each other, or, for sparse counts, each inside the other's interval."""
    a, b = one.percent or 0.0, other.percent or 0.0
    if abs(a - b) <= COUNT_TOLERANCE * max(a, b):
        return True
    return _covers(one, b) and _covers(other, a)


def _covers(finding: Finding, percent: float) -> bool:
    return (finding.percent_low or 0.0) <= percent <= (finding.percent_high or 0.0)


def findings_agree(one: Finding, other: Finding) -> bool:
    """Whether a clinician would act alike on both."""
    return (
        one.outcome == other.outcome
        and one.urgent == other.urgent
        and bool(one.gametocytes) == bool(other.gametocytes)
        and counts_agree(one, other)
    )
