"""The thin film: infected red cells are counted against all red cells."""

from dataclasses import dataclass, replace
from fractions import Fraction

from diagnosis.films.film import (
    INCONCLUSIVE,
    NONE_SEEN,
    POSITIVE,
    Conditions,
    Film,
    FilmCount,
    Target,
    gettext_noop,
    interval,
)

# From this many infected cells on, the 95% interval lies within 25% of the count.
PRECISE_PARASITES = 80


@dataclass(frozen=True)
class ThinTally:
    """What was counted in a thin film. `red_cells` includes all the others but `set_aside`."""

    red_cells: int = 0
    asexual: int = 0
    gametocytes: int = 0
    unsure: int = 0
    # Confirmed parasites left out of the count: in a rejected field, or under a manual count.
    set_aside: int = 0

    @property
    def parasites(self) -> int:
        return self.asexual + self.gametocytes


@dataclass(frozen=True, kw_only=True)
class ThinCount(FilmCount):
    red_cells: int
    unsure: int
    red_cells_per_ul: int
    # The parasitaemia is at or above the site's limit.
    urgent: bool = False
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
    reference = "red_cells"
    assumed_per_ul = 5_000_000
    can_rule_out = False
    loinc = ("10710-2", "Plasmodium sp identified in Blood by Thin film")
    parasite_text = gettext_noop("Infected")
    counted_text = gettext_noop("%(asexual)s of %(red_cells)s red cells hold asexual parasites")
    examined_text = gettext_noop("No parasites seen in %(red_cells)s red cells")
    basis_text = gettext_noop("%(red_cells_per_ul)s red cells per µL")

    def assess(self, tally: ThinTally | None, conditions: Conditions) -> ThinCount | None:
        if tally is None or tally == ThinTally():
            return None
        cells_per_ul = self.cells_per_ul(conditions)
        doubt = "" if tally.parasites else _doubt(tally, conditions.minimum_cells)
        count = ThinCount(
            outcome=POSITIVE if tally.parasites else INCONCLUSIVE if doubt else NONE_SEEN,
            inconclusive_because=doubt,
            red_cells=tally.red_cells,
            asexual=tally.asexual,
            gametocytes=tally.gametocytes,
            unsure=tally.unsure,
            red_cells_per_ul=cells_per_ul,
        )
        if not tally.red_cells:
            return count
        # Exact fractions, so that a share right on the limit is urgent.
        share = Fraction(tally.asexual, tally.red_cells)
        low, high = interval(tally.asexual, tally.red_cells)
        missed = min(1.0, 3 / tally.red_cells / conditions.sensitivity)
        return replace(
            count,
            urgent=share > 0 and 100 * share >= Fraction(str(conditions.urgent_percent)),
            percent=float(100 * share),
            percent_low=100 * low,
            percent_high=100 * high,
            per_ul=round(share * cells_per_ul),
            per_ul_low=round(low * cells_per_ul),
            per_ul_high=round(high * cells_per_ul),
            missed_per_ul=None if tally.parasites else round(missed * cells_per_ul),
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
    if tally.set_aside:
        return "parasites_set_aside"
    if tally.unsure:
        return "unsure_cells"
    if tally.red_cells < max(minimum_cells, 1):
        return "too_few_cells"
    return ""


THIN = ThinFilm()
# Stands for a thin film that was not read, where figures cannot be left out.
NOT_READ = ThinCount(outcome="", red_cells=0, unsure=0, red_cells_per_ul=THIN.assumed_per_ul)
