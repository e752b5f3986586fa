"""A site's reviewed cells as arrays, with what one bundle made of each."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass, fields
from enum import IntEnum, StrEnum
from typing import Self

import numpy as np

from diagnosis.vision.adapter import Adapter
from diagnosis.vision.arrays import Array

SIGNIFICANCE = 0.05
# A thick film has no red cells. For rates of false alarms, each field counts as this many.
THICK_FIELD_CELLS = 500
# What it takes to fit an adapter and judge it on another patient.
LEAST_PARASITES = 10
LEAST_PATIENTS = 2


class Decided(IntEnum):
    """What a reviewer made of a cell."""

    NOT_SEEN = 0
    NO_PARASITE = 1
    PARASITE = 2
    # Accepted with the rest of its page, which is wrong more often.
    PARASITE_IN_BATCH = 3


class FitOutcome(StrEnum):
    """What came of fitting an adapter."""

    TOO_FEW = "too_few"
    NO_BETTER = "no_better"
    BETTER = "better"


@dataclass(frozen=True)
class PatientTotals:
    # Confirmed ones, each by its weight, with those that the bundle has no candidate for.
    parasites: float
    # What false alarms are a share of.
    red_cells: int
    # The cells that the density is counted against: red in a thin film, and white in a thick one.
    counted: int


@dataclass(frozen=True)
class CellSample:
    """One row for each candidate cell. Cells that a reviewer could not call are left out."""

    totals: dict[int, PatientTotals]
    patients: Array
    # Of the reviewer's label, or 0. They tell the same parasite in two bundles' samples.
    label_ids: Array
    decided: Array
    # The bundle's log-odds of infection above its threshold: it calls a cell from 0 up.
    margins: Array
    features: Array
    # How many cells each stands for. It is above 1 where the reviewer judged a random sample.
    weights: Array

    @property
    def is_parasite(self) -> Array:
        return np.asarray(self.decided >= Decided.PARASITE)

    @property
    def parasites(self) -> int:
        return round(sum(each.parasites for each in self.totals.values()))

    @property
    def positive_patients(self) -> int:
        return sum(each.parasites > 0 for each in self.totals.values())

    @property
    def red_cells(self) -> int:
        return sum(each.red_cells for each in self.totals.values())

    @property
    def counted(self) -> int:
        return sum(each.counted for each in self.totals.values())

    @property
    def decisions(self) -> int:
        return int((self.decided != Decided.NOT_SEEN).sum())

    @property
    def in_batch(self) -> int:
        return int((self.decided == Decided.PARASITE_IN_BATCH).sum())

    @property
    def is_estimated(self) -> bool:
        return bool((self.weights != 1).any())

    @property
    def checksum(self) -> int:
        """A number that changes with any decision."""
        return zlib.crc32(np.concatenate([self.patients, self.decided]).astype("<i8").tobytes())

    def rows_of(self, patients: Collection[int]) -> Array:
        return np.isin(self.patients, list(patients))

    def only(self, patients: Collection[int]) -> Self:
        rows = self.rows_of(patients)
        columns = (getattr(self, column.name)[rows] for column in fields(self)[1:])
        totals = {patient: each for patient, each in self.totals.items() if patient in patients}
        return type(self)(totals, *columns)

    def adapted(self, adapter: Adapter, threshold_log_odds: float) -> Array:
        """Give the margins that the cells have with this adapter."""
        if not len(self.margins):
            return self.margins
        return adapter.adjust(self.margins + threshold_log_odds, self.features) - threshold_log_odds

    def calls(self, margins: Array) -> "Calls":
        """Count the calls that these margins make."""
        called = self.weights * (margins >= 0)
        found, false_alarms = called[self.is_parasite].sum(), called[~self.is_parasite].sum()
        return Calls(round(found), self.parasites, round(false_alarms), self.red_cells)


@dataclass(frozen=True)
class Calls:
    found: int
    parasites: int
    # Calls on cells that nobody saw count too, so that a gate errs toward the model in use.
    false_alarms: int
    red_cells: int


def threshold_allowing(scores: Array, weights: Array, count: float) -> float:
    """Find the threshold that `count` cells reach, between two neighbouring scores."""
    if not len(scores):
        return 0.0
    order = np.argsort(-scores)
    ranked, middles = scores[order], np.cumsum(weights[order]) - weights[order] / 2
    # Just above the highest, where not even one is allowed.
    return float(np.interp(count, middles, ranked, left=ranked[0] + 1e-6))


def beyond_chance(ayes: int, noes: int) -> bool:
    """Run a one-sided sign test."""
    from scipy.special import bdtrc  # Slow to load, and every command loads this module.

    return ayes > noes and bool(bdtrc(ayes - 1, ayes + noes, 0.5) < SIGNIFICANCE)
