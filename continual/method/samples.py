"""A site's reviewed cells as arrays, with what one bundle made of each."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from diagnosis.vision.arrays import Array


class Decided(IntEnum):
    """What a reviewer made of a cell."""

    NOT_SEEN = 0
    NO_PARASITE = 1
    PARASITE = 2
    # Accepted with the rest of its page, which is wrong more often.
    PARASITE_IN_BATCH = 3


@dataclass(frozen=True)
class PatientTotals:
    # Confirmed ones, with those that the bundle has no candidate for.
    parasites: int
    red_cells: int


@dataclass(frozen=True)
class CellSample:
    """One row for each candidate cell. Cells that a reviewer could not call are left out."""

    patients: Array
    decided: Array
    # The bundle's log-odds of infection above its threshold: it calls a cell from 0 up.
    margins: Array
    features: Array
    totals: dict[int, PatientTotals]

    @property
    def is_parasite(self) -> Array:
        return np.asarray(self.decided >= Decided.PARASITE)

    @property
    def parasites(self) -> int:
        return sum(each.parasites for each in self.totals.values())

    @property
    def red_cells(self) -> int:
        return sum(each.red_cells for each in self.totals.values())

    @property
    def decisions(self) -> int:
        return int((self.decided != Decided.NOT_SEEN).sum())

    def rows_of(self, patients: Collection[int]) -> Array:
        return np.isin(self.patients, list(patients))

    def only(self, patients: Collection[int]) -> Self:
        rows = self.rows_of(patients)
        columns = (self.patients, self.decided, self.margins, self.features)
        totals = {patient: each for patient, each in self.totals.items() if patient in patients}
        return type(self)(*(column[rows] for column in columns), totals)  # type: ignore[call-arg]

    def calls(self, margins: Array) -> "Calls":
        """Count the calls that these margins make."""
        called = margins >= 0
        found = int((called & self.is_parasite).sum())
        return Calls(found, self.parasites, int(called.sum()) - found, self.red_cells)


@dataclass(frozen=True)
class Calls:
    found: int
    parasites: int
    # Calls on cells that nobody saw count too, so that a gate errs toward the model in use.
    false_alarms: int
    red_cells: int
