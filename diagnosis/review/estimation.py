"""How many of a slide's suspects are parasites, from the few that a reviewer judged.

The share of parasites falls with a suspect's rank. A logistic curve is fitted to the judged ones,
and summed over the rest. That holds however the judged ones were picked, provided that only their
rank and earlier answers decided it. A grid gives the curve's whole posterior, so nothing can fail
to converge.
"""

from typing import NamedTuple

import numpy as np

from diagnosis.vision.arrays import Array

# Suspects of neighbouring ranks are pooled, so that the cost does not grow with the slide.
BINS = 40
# The curve's log-odds at the middle rank, and their rise toward the best rank.
LEVELS, SLOPES = np.linspace(-14, 8, 67), np.linspace(0, 5, 21)
LEVEL, SLOPE = (each.ravel() for each in np.meshgrid(LEVELS, SLOPES))
LOG_PRIOR = -0.5 * ((LEVEL + 1) / 5) ** 2 - 0.5 * ((SLOPE - 1.5) / 1.5) ** 2
# What a cell counts in the fit if it was judged best first. A run of neighbouring ranks can be all
# one kind of dirt, so it says less about the rest than as many cells drawn at random.
BEST_FIRST_WEIGHT = 0.4


class Estimate(NamedTuple):
    """A number of parasites, with its standard error."""

    value: float
    error: float


def among_rest(judged: Array, is_parasite: Array) -> Estimate:
    """The parasites among the suspects that are not `judged`. Both masks are in order of rank."""
    if judged.all():
        return Estimate(0, 0)
    rank = np.arange(len(judged)) + 0.5
    lead = np.log((len(judged) - rank) / rank)
    bins = np.digitize(lead, np.linspace(lead.min(), lead.max(), BINS + 1)[1:-1])
    counts = np.where(np.logical_and.accumulate(judged), BEST_FIRST_WEIGHT, judged)
    size, rest, asked, found, lead_sum = (
        np.bincount(bins, weights, BINS)
        for weights in (None, ~judged, counts, counts * is_parasite, lead)
    )
    odds = LEVEL[:, None] + SLOPE[:, None] * (lead_sum / np.maximum(size, 1))
    log_posterior = LOG_PRIOR + odds @ found - np.logaddexp(0, odds) @ asked
    weight = np.exp(log_posterior - log_posterior.max())
    weight /= weight.sum()
    share = 1 / (1 + np.exp(-odds))
    expected, scatter = share @ rest, (share * (1 - share)) @ rest
    # The median, since a long tail of unlikely suspects pulls the mean up where parasites are few.
    median = float(np.quantile(expected, 0.5, weights=weight, method="inverted_cdf"))
    return Estimate(median, float(np.sqrt(weight @ (scatter + (expected - median) ** 2))))
