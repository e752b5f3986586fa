"""Sensitivity, specificity and the other figures by which a programme judges a reader."""

import math
from collections.abc import Sequence
from statistics import fmean, median, stdev
from typing import NamedTuple, TypedDict

from diagnosis.films import COUNT_TOLERANCE, POSITIVE
from diagnosis.quality import competence
from diagnosis.reporting.shares import Share, share

# Parasites per µL at which each band begins.
BANDS = (0, 200, 2000, 20_000)
# A spread from fewer healthy patients says next to nothing.
LEAST_FOR_A_SPREAD = 3
# To clear 95% of healthy patients and find 95% of infected ones: twice 1.645 standard deviations.
DEVIATIONS_TO_DETECT = 3.29
# Blood that should hold this many parasites holds at least one, 95 times in 100.
PARASITES_TO_SEE_ONE = 3


class Pair(NamedTuple):
    """One slide's reference, and what the models made of it."""

    reference: str
    # None if it was not counted.
    reference_per_ul: int | None
    call: str
    per_ul: int | None
    suspects: int = 0
    # The blood that the models saw.
    microlitres: float = 0

    @property
    def is_right(self) -> bool:
        return self.call == self.reference


class Band(TypedDict):
    # Parasites per µL, from and below. Both are None for the slides that were not counted.
    start: int | None
    end: int | None
    sensitivity: Share


class Estimate(TypedDict):
    """With its 95% interval."""

    value: float
    low: float
    high: float


class Figures(TypedDict):
    slides: int
    sensitivity: Share
    by_density: list[Band]
    specificity: Share
    # Over the negative slides: the mean, and the standard deviation between them.
    false_alarms_per_ul: Estimate | None
    false_alarms_spread: Estimate | None
    detection_limit_per_ul: Estimate | None
    # Right calls among all slides, and densities within 25% among counted positive ones.
    detection: Share
    counting: Share
    # WHO's competence levels for those two, from 1 to 4. None with too few slides.
    detection_level: int | None
    counting_level: int | None


def summarise(pairs: Sequence[Pair], cell_sensitivity: float) -> Figures:
    """`cell_sensitivity` is the share of parasites that the models suggest."""
    positive = [each for each in pairs if each.reference == POSITIVE]
    negative = [each for each in pairs if each.reference != POSITIVE]
    close = [
        abs((each.per_ul or 0) - each.reference_per_ul) <= COUNT_TOLERANCE * each.reference_per_ul
        for each in positive
        if each.reference_per_ul
    ]
    mean, spread, limit = _false_alarms(negative, cell_sensitivity)
    # Healthy slides alone would earn a model that finds nothing the best level.
    marks = [each.is_right for each in pairs] if positive and negative else []
    return Figures(
        slides=len(pairs),
        sensitivity=_right(positive),
        by_density=_by_density(positive),
        specificity=_right(negative),
        false_alarms_per_ul=mean,
        false_alarms_spread=spread,
        detection_limit_per_ul=limit,
        detection=_right(pairs),
        counting=share(sum(close), len(close)),
        detection_level=competence.skill("detection", [*marks])["level"],
        counting_level=competence.skill("density", [*close])["level"],
    )


def _right(pairs: Sequence[Pair]) -> Share:
    return share(sum(each.is_right for each in pairs), len(pairs))


def _by_density(positive: list[Pair]) -> list[Band]:
    bands = []
    for start, end in zip(BANDS, (*BANDS[1:], None), strict=True):
        within = [
            p for p in positive if max(start, 1) <= (p.reference_per_ul or 0) < (end or math.inf)
        ]
        bands.append(Band(start=start, end=end, sensitivity=_right(within)))
    if uncounted := [each for each in positive if not each.reference_per_ul]:
        bands.append(Band(start=None, end=None, sensitivity=_right(uncounted)))
    return bands


def _false_alarms(
    negative: list[Pair], cell_sensitivity: float
) -> tuple[Estimate, Estimate, Estimate] | tuple[None, None, None]:
    """Give their mean, their spread and the limit of detection. The intervals assume normality."""
    seen = [each for each in negative if each.microlitres]
    if len(seen) < LEAST_FOR_A_SPREAD:
        return None, None, None
    from scipy.special import chdtri, stdtrit  # Slow to import, and few pages need them.

    rates, freedom = [each.suspects / each.microlitres for each in seen], len(seen) - 1
    mean, spread = fmean(rates), stdev(rates)
    error = float(stdtrit(freedom, 0.975)) * spread / math.sqrt(len(seen))
    # A few patients may be alike by luck, so no interval is narrower than counting alone allows.
    alarms, blood = sum(each.suspects for each in seen), [each.microlitres for each in seen]
    low = min(mean - error, chdtri(2 * alarms, 0.975) / 2 / sum(blood)) if alarms else 0
    high = max(mean + error, chdtri(2 * alarms + 2, 0.025) / 2 / sum(blood))
    least, most = (spread * math.sqrt(freedom / chdtri(freedom, q)) for q in (0.025, 0.975))
    spreads = [spread, least, max(most, math.sqrt(mean / median(blood)))]
    sparsest = PARASITES_TO_SEE_ONE / median(blood)
    limits = [max(DEVIATIONS_TO_DETECT * s, sparsest) / max(cell_sensitivity, 0.1) for s in spreads]
    return _estimate(mean, max(float(low), 0), float(high)), _estimate(*spreads), _estimate(*limits)


def _estimate(value: float, low: float, high: float) -> Estimate:
    return Estimate(value=round(value, 1), low=round(low, 1), high=round(high, 1))
