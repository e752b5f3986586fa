"""Which of one film's suspects a reviewer is asked about, page by page. Imports no Django.

There are two fixed orders: best first, and a random one that is spread evenly over the ranks.
Nothing is stored. Each cell's lot follows from its photo and its place there, so the same answers
always bring the same pages.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import TypeVar

import numpy as np

from diagnosis.review import estimation
from diagnosis.review.estimation import Estimate
from diagnosis.vision.arrays import Array

PAGE = 24
# Up to this many suspects, every one is asked about.
SMALL = 3 * PAGE
BEST_FEW = 4
RUN_OUT = PAGE - BEST_FEW
# So many cells that may be gametocytes or late stages are always asked about.
LATE_STAGES = 6
# The rest of the first page is the least that gives an estimate.
LEAST_USABLE = PAGE - LATE_STAGES
# With up to this many parasites, going on best first soon finds them all.
FEW_PARASITES = 40
# Sampling stops once its standard error is this share of the count, which then is within 25% on
# over nine slides in ten. It also stops once it is no more than a count of so few has anyway.
RELATIVE_ERROR = 0.135

T = TypeVar("T")


def lots(keys: Array) -> Array:
    """A fixed random number for each whole-number key (SplitMix64)."""
    mixed = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def ranking(scores: Array, keys: Array, photos: Array) -> Array:
    """Indices, best first, but no photo gets much more than its share of the early places.

    Parasites are spread over a film, while dirt comes in patches. By score alone, one dirty photo
    would fill the first pages, and the parasites behind it would go uncounted.
    """
    # Lots break ties, so that equal scores are not in the photos' order.
    by_score = np.lexsort((lots(~keys), -scores))
    before = _turns(photos[by_score], np.arange(len(scores)))
    # The square root is what chance alone adds to a photo's share.
    earliest = (before - np.sqrt(before)) * len(np.unique(photos))
    return by_score[np.argsort(np.maximum(np.arange(len(scores)), earliest), kind="stable")]


def interleave(films: Iterable[list[T]]) -> Iterator[T]:
    """Each film's best cell, then each film's next, and so on. Their scores do not compare."""
    return (cell for turn in zip_longest(*films) for cell in turn if cell is not None)


@dataclass(frozen=True)
class Plan:
    """For more than `SMALL` suspects. Arrays are in order of rank, and a cell goes by its rank."""

    keys: Array
    judged: Array
    is_parasite: Array
    # Asked about whatever is drawn: the likeliest gametocytes and late stages.
    always: tuple[int, ...] = ()

    @cached_property
    def random_order(self) -> Array:
        """One cell from each of `PAGE` equal runs of ranks, then another from each, and so on."""
        stratum = np.arange(len(self.keys)) * PAGE // len(self.keys)
        # A stride through the strata, so that a part of a page is spread evenly too.
        return np.lexsort((stratum * 7 % PAGE, _turns(stratum, lots(self.keys))))

    @cached_property
    def usable(self) -> Array:
        """The judged cells that the reviewer did not pick: an unbroken start of either order."""
        found = self._unbroken(np.arange(len(self.keys))) | self._unbroken(self.random_order)
        if found.sum() < LEAST_USABLE:
            # A photo that comes or goes leaves gaps in the pages, until the reviewer fills them.
            start = self.random_order[:SMALL]
            found[start] = self.judged[start]
        return found

    @cached_property
    def asked(self) -> list[int]:
        """The pages so far. Only the last can have cells that are not judged yet."""
        size = len(self.keys)
        found = list(range(BEST_FEW))
        # Those that the two orders have given, which leaves out `always`.
        drawn = np.arange(size) < BEST_FEW
        is_many = self.is_parasite[found].sum() >= BEST_FEW - 1
        while len(found) < size and self.judged[found].all():
            if len(found) > BEST_FEW:
                estimate = self._estimate(drawn)
                is_many = estimate.value > FEW_PARASITES
                is_enough = self._has_run_out(drawn, is_many) or _is_precise(estimate, len(found))
                # A light infection gets as many pages as a small slide, or it is often missed.
                if is_enough and (is_many or len(found) >= SMALL):
                    break
            extra = [rank for rank in self.always if rank not in found]
            order = self.random_order if is_many else np.arange(size)
            is_new = ~np.isin(order, found + extra)
            # The best few share the first page.
            end = np.searchsorted(is_new.cumsum(), PAGE - len(found + extra) % PAGE) + 1
            found += sorted(extra + order[:end][is_new[:end]].tolist())
            drawn[order[:end]] = True
        return found

    @cached_property
    def reserve(self) -> list[int]:
        """The other cells, in the order in which a reviewer who wishes to go on should see them."""
        asked = set(self.asked)
        is_few = self._estimate(self.usable).value <= FEW_PARASITES
        order = range(len(self.keys)) if is_few else self.random_order.tolist()
        return [rank for rank in order if rank not in asked]

    @cached_property
    def estimate(self) -> Estimate:
        """The parasites among all suspects. With none confirmed, there are none."""
        confirmed, open_cells = int((self.judged & self.is_parasite).sum()), (~self.judged).sum()
        value, error = self._estimate(self.usable)
        value = value if confirmed else 0
        return Estimate(
            np.clip(value, confirmed, confirmed + open_cells), min(error, open_cells / 2)
        )

    @cached_property
    def weights(self) -> Array:
        """How many suspects each one stands for. Only those drawn at random stand for others."""
        beyond_best = ~self._unbroken(np.arange(len(self.keys)))
        drawn = self._unbroken(self.random_order) & beyond_best
        others = (beyond_best & ~self.judged).sum()
        return 1 + drawn * (others / drawn.sum() if drawn.sum() >= PAGE // 2 else 0)

    def _has_run_out(self, drawn: Array, is_many: bool) -> bool:
        """Whether the last third of the best cells, and most of a page, held no parasite."""
        best = int(np.logical_and.accumulate(drawn).sum())
        last = max(RUN_OUT, best // 3)
        return not is_many and best >= last and not self.is_parasite[best - last : best].any()

    def _estimate(self, judged: Array) -> Estimate:
        rest = estimation.among_rest(judged, self.is_parasite)
        return Estimate((judged & self.is_parasite).sum() + rest.value, rest.error)

    def _unbroken(self, order: Array) -> Array:
        found = np.zeros(len(order), bool)
        found[order] = np.logical_and.accumulate(self.judged[order])
        return found


def _turns(groups: Array, places: Array) -> Array:
    """For each cell, how many of its group have an earlier place."""
    order = np.lexsort((places, groups))
    turns = np.empty(len(order), int)
    turns[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return turns


def _is_precise(estimate: Estimate, judged: int) -> bool:
    value, error = estimate
    return judged > PAGE and error <= max(RELATIVE_ERROR * value, value**0.5)
