"""The thick film: parasites are counted against white cells, as in WHO's MM-SOP-08 and 09."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Self

from diagnosis.films.film import (
    ENTERED,
    INCONCLUSIVE,
    NONE_SEEN,
    PHOTOS,
    POSITIVE,
    Conditions,
    Film,
    FilmCount,
    Tally,
    Target,
    gettext_noop,
    interval,
)

# Count to 200 white cells if there are 100 parasites by then, else to 500.
SHORT_COUNT, LONG_COUNT, PARASITES_FOR_SHORT_COUNT = 200, 500, 100
# Above this density parasites are too crowded to count, and the thin film takes over.
MAX_COUNTABLE_PER_UL = 80_000
NOTHING_COUNTED = {"fields": 0, "white_cells": 0, "asexual": 0, "gametocytes": 0}


@dataclass(frozen=True)
class ThickTally(Tally):
    film = "thick"

    fields: int = 0
    white_cells: int = 0
    asexual: int = 0
    gametocytes: int = 0
    # With the method `ENTERED`, these stand for the totals: "seen", "none_seen" or "unreadable".
    stated: str = ""
    stated_per_ul: int | None = None


@dataclass(frozen=True, kw_only=True)
class ThickCount(FilmCount):
    film = "thick"
    reference = "white_cells"

    fields: int = 0
    white_cells: int = 0
    white_cells_per_ul: int
    gametocytes_per_ul: int | None = None

    def with_gametocytes_of(self, other: Self) -> Self:
        # Their density stays that of the count in which they were seen.
        return replace(
            self, gametocytes=other.gametocytes, gametocytes_per_ul=other.gametocytes_per_ul
        )


class ThickFilm(Film):
    name = "thick"
    title = gettext_noop("Thick film")
    count_class = ThickCount
    labels = ("infected", "white_cell", "artefact", "unsure")
    reference_labels = ("white_cell",)
    reference = ThickCount.reference
    assumed_per_ul = 8000
    can_rule_out = True
    loinc = ("637-9", "Plasmodium sp identified in Blood by Thick film")
    parasite_text = gettext_noop("Parasite")
    counted_text = gettext_noop("Asexual parasites: %(asexual)s · White cells: %(white_cells)s")
    examined_text = gettext_noop("No parasites seen in %(fields)s fields")
    basis_text = gettext_noop("%(white_cells_per_ul)s white cells per µL")

    def by_eye(self, totals: dict[str, Any]) -> list[Tally]:
        whole = ThickTally(**totals)
        stated = ThickTally(stated=whole.stated, stated_per_ul=whole.stated_per_ul, method=ENTERED)
        return [replace(whole, stated="", stated_per_ul=None), stated]

    def in_photos(self, photos: int, reference_cells: int, **seen: Any) -> ThickTally:
        return ThickTally(photos, reference_cells, method=PHOTOS, **seen)

    def assess(self, tally: ThickTally, conditions: Conditions) -> ThickCount | None:
        if tally == ThickTally(method=tally.method):
            return None
        cells_per_ul = self.cells_per_ul(conditions)
        if tally.method == ENTERED:
            return _entered(tally, cells_per_ul)
        parasites = tally.asexual + tally.gametocytes
        doubt = "" if parasites else _doubt(tally, conditions.minimum_fields)
        count = ThickCount(
            outcome=POSITIVE if parasites else INCONCLUSIVE if doubt else NONE_SEEN,
            inconclusive_because=doubt,
            method=tally.method,
            fields=tally.fields,
            white_cells=tally.white_cells,
            asexual=tally.asexual,
            gametocytes=tally.gametocytes,
            unsure=tally.unsure,
            sample=tally.sample,
            white_cells_per_ul=cells_per_ul,
        )
        if not tally.white_cells:
            return replace(count, per_ul=None if tally.asexual or doubt else 0)
        # Both counts are samples, so the interval is that of the parasites' share of the two.
        shares = interval(tally.asexual, tally.asexual + tally.white_cells)
        low, high = (share / (1 - share) for share in shares)
        if tally.sample:
            low, high = tally.sample.widen(low, tally.asexual / tally.white_cells, high)
        per_cell = Fraction(cells_per_ul, tally.white_cells)
        return replace(
            count,
            per_ul=_density(tally.asexual, per_cell),
            per_ul_low=round(cells_per_ul * low),
            per_ul_high=max(1, round(cells_per_ul * high)),
            gametocytes_per_ul=_density(tally.gametocytes, per_cell),
        )

    def cells_per_ul(self, conditions: Conditions) -> int:
        return conditions.white_cells_per_ul or self.assumed_per_ul

    def stopping_rule(self, conditions: Conditions) -> list[Target]:
        return [
            Target(from_asexual=0, count="fields", target=conditions.minimum_fields),
            Target(from_asexual=1, count=self.reference, target=LONG_COUNT),
            Target(
                from_asexual=PARASITES_FOR_SHORT_COUNT, count=self.reference, target=SHORT_COUNT
            ),
        ]


def _density(parasites: int, per_cell: Fraction) -> int:
    """Parasites per µL. One that was seen never rounds to zero."""
    return max(1, round(parasites * per_cell)) if parasites else 0


def _doubt(tally: ThickTally, minimum_fields: int) -> str:
    if tally.doubt:
        return tally.doubt
    if tally.method == PHOTOS:
        return "photos_only"
    if tally.fields < max(minimum_fields, 1):
        return "too_few_fields"
    return ""


def _entered(tally: ThickTally, cells_per_ul: int) -> ThickCount:
    count = ThickCount(outcome=NONE_SEEN, per_ul=0, method=ENTERED, white_cells_per_ul=cells_per_ul)
    if tally.stated == "seen":
        return replace(count, outcome=POSITIVE, per_ul=tally.stated_per_ul or None)
    if tally.stated == "unreadable":
        return replace(count, outcome=INCONCLUSIVE, per_ul=None, inconclusive_because="unreadable")
    return count


THICK = ThickFilm()
