"""The thin film: infected red cells are counted against all red cells."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from diagnosis.films.film import (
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

# From this many infected cells on, the 95% interval lies within 25% of the count.
PRECISE_PARASITES = 80


@dataclass(frozen=True)
class ThinTally(Tally):
    film = "thin"

    # Infected and unsure ones included.
    red_cells: int = 0
    asexual: int = 0
    gametocytes: int = 0


@dataclass(frozen=True, kw_only=True)
class ThinCount(FilmCount):
    film = "thin"
    reference = "red_cells"

    red_cells: int
    red_cells_per_ul: int
    percent: float | None = None
    percent_low: float | None = None
    percent_high: float | None = None
    # The density that could have been missed, when no parasite was confirmed.
    missed_per_ul: int | None = None


class ThinFilm(Film):
    name = "thin"
    title = gettext_noop("Thin film")
    count_class = ThinCount
    labels = ("uninfected", "infected", "white_cell", "artefact", "unsure")
    reference_labels = ("uninfected", "infected", "unsure")
    reference = ThinCount.reference
    assumed_per_ul = 5_000_000
    can_rule_out = False
    loinc = ("10710-2", "Plasmodium sp identified in Blood by Thin film")
    parasite_text = gettext_noop("Infected")
    counted_text = gettext_noop("%(asexual)s of %(red_cells)s red cells hold asexual parasites")
    examined_text = gettext_noop("No parasites seen in %(red_cells)s red cells")
    basis_text = gettext_noop("%(red_cells_per_ul)s red cells per µL")

    def by_eye(self, totals: dict[str, Any]) -> list[Tally]:
        return [ThinTally(**totals)]

    def in_photos(self, photos: int, reference_cells: int, **seen: Any) -> ThinTally:
        return ThinTally(reference_cells, method=PHOTOS, **seen)

    def assess(self, tally: ThinTally, conditions: Conditions) -> ThinCount | None:
        if tally == ThinTally(method=tally.method):
            return None
        cells_per_ul = self.cells_per_ul(conditions)
        parasites = tally.asexual + tally.gametocytes
        doubt = "" if parasites else _doubt(tally, conditions.minimum_cells)
        count = ThinCount(
            method=tally.method,
            outcome=POSITIVE if parasites else INCONCLUSIVE if doubt else NONE_SEEN,
            inconclusive_because=doubt,
            red_cells=tally.red_cells,
            asexual=tally.asexual,
            gametocytes=tally.gametocytes,
            unsure=tally.unsure,
            sample=tally.sample,
            red_cells_per_ul=cells_per_ul,
        )
        if not tally.red_cells:
            return count
        share = Fraction(tally.asexual, tally.red_cells)
        low, high = interval(tally.asexual, tally.red_cells)
        if tally.sample:
            low, high = tally.sample.widen(low, float(share), high)
            high = min(high, 1)
        sensitivity = conditions.sensitivity if tally.method == PHOTOS else 1
        missed = min(1.0, 3 / tally.red_cells / sensitivity)
        return replace(
            count,
            percent=float(100 * share),
            percent_low=100 * low,
            percent_high=100 * high,
            per_ul=round(share * cells_per_ul),
            per_ul_low=round(low * cells_per_ul),
            per_ul_high=round(high * cells_per_ul),
            missed_per_ul=None if parasites else round(missed * cells_per_ul),
        )

    def cells_per_ul(self, conditions: Conditions) -> int:
        return conditions.red_cells_per_ul or self.assumed_per_ul

    def stopping_rule(self, conditions: Conditions) -> list[Target]:
        least = conditions.minimum_cells
        most = max(least, conditions.target_cells)
        return [
            Target(from_asexual=0, count=self.reference, target=most),
            Target(from_asexual=PRECISE_PARASITES, count=self.reference, target=least),
        ]


def _doubt(tally: ThinTally, minimum_cells: int) -> str:
    return tally.doubt or ("too_few_cells" if tally.red_cells < max(minimum_cells, 1) else "")


THIN = ThinFilm()
