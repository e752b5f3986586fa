"""Reading the findings that 0.1.0 and 0.2.0 stored, in which the thin film alone decided."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

from diagnosis.films.film import POSITIVE, Conditions
from diagnosis.films.finding import Films, Finding, conclude
from diagnosis.films.thick import THICK, ThickTally
from diagnosis.films.thin import THIN, ThinCount


def upgrade(
    stored: Mapping[str, Any], snapshot: Mapping[str, Any], species: Collection[str] = ()
) -> Finding:
    """The finding as it was signed, unless the thick film saw parasites that the thin did not."""
    thin = ThinCount(**{each.name: stored[each.name] for each in fields(ThinCount)})
    conditions = Conditions(
        urgent_percent=snapshot["urgent_percent"], red_cells_per_ul=thin.red_cells_per_ul
    )
    entered = ThickTally(stated=snapshot["thick_film"], stated_per_ul=snapshot["thick_film_per_ul"])
    films = Films(thin if was_read(thin) else None, THICK.assess(entered, conditions))
    if films.thick and films.thick.outcome == POSITIVE and not thin.asexual:
        return conclude(films, conditions, species)
    return Finding(
        outcome=thin.outcome,
        urgent=thin.urgent,
        per_ul=thin.per_ul,
        density_from="" if thin.per_ul is None else THIN.name,
        inconclusive_because=thin.inconclusive_because,
        films=films,
    )


def was_read(thin: ThinCount) -> bool:
    """False for the empty count that stands in the database for a thin film that nobody read."""
    is_empty = not (thin.red_cells or thin.asexual or thin.gametocytes)
    return not (is_empty and thin.inconclusive_because in ("", "too_few_cells"))
