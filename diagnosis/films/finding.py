"""The whole slide's outcome, density and urgency, from the counts of its films."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import Any, Self

from diagnosis.films.film import INCONCLUSIVE, NONE_SEEN, POSITIVE, Conditions, Film, FilmCount
from diagnosis.films.thick import MAX_COUNTABLE_PER_UL, THICK, ThickCount, ThickTally
from diagnosis.films.thin import THIN, ThinCount, ThinTally

# In the order in which a lab reads them.
FILMS: dict[str, Film] = {film.name: film for film in (THICK, THIN)}

URGENT_KNOWLESI_PER_UL = 100_000
# A film that is inconclusive for one of these says nothing, and leaves the outcome to the other.
UNINFORMATIVE = ("too_few_cells", "unreadable", "photos_only")


@dataclass(frozen=True)
class Films:
    """Each film's own count, or None for a film that was not read."""

    thin: ThinCount | None = None
    thick: ThickCount | None = None

    def __iter__(self) -> Iterator[tuple[Film, FilmCount]]:
        """The films that were read, each with its count."""
        return ((film, count) for film in FILMS.values() if (count := self.get(film.name)))

    def get(self, name: str) -> FilmCount | None:
        count: FilmCount | None = getattr(self, name, None)
        return count


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What a slide showed. Pages, lists and exports all read these figures."""

    outcome: str
    urgent: bool
    # Asexual parasites per µL. 0 if none was seen, and None if nothing was counted.
    per_ul: int | None
    # The name of the film that `per_ul` is from, or "".
    density_from: str
    inconclusive_because: str
    films: Films

    @property
    def density_count(self) -> FilmCount | None:
        """The count that the density is from."""
        return self.films.get(self.density_from)

    @property
    def per_ul_low(self) -> int | None:
        return self.density_count.per_ul_low if self.density_count else None

    @property
    def per_ul_high(self) -> int | None:
        return self.density_count.per_ul_high if self.density_count else None

    @property
    def has_gametocytes(self) -> bool:
        return any(count.gametocytes for _film, count in self.films)

    @property
    def is_gametocytes_only(self) -> bool:
        return self.outcome == POSITIVE and self.per_ul == 0

    @property
    def is_clear(self) -> bool:
        """No parasites were seen, in a film that can rule them out."""
        return self.outcome == NONE_SEEN and any(
            film.can_rule_out and count.outcome == NONE_SEEN for film, count in self.films
        )

    @property
    def missed_per_ul(self) -> int | None:
        """The density that could have been missed, where the thin film is all there is to go by."""
        if self.films.thin is None or self.outcome == POSITIVE or self.is_clear:
            return None
        return self.films.thin.missed_per_ul

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        counts: dict[str, Any] = {
            name: FILMS[name].count_class(**count)
            for name, count in stored["films"].items()
            if count
        }
        return cls(**{**stored, "films": Films(**counts)})


def assess(
    conditions: Conditions,
    *,
    thin: ThinTally | None = None,
    thick: ThickTally | None = None,
    species: Collection[str] = (),
) -> Finding:
    """Work out a slide's finding from what was counted in its films."""
    films = Films(THIN.assess(thin, conditions), THICK.assess(thick, conditions))
    return conclude(films, conditions, species)


def conclude(films: Films, conditions: Conditions, species: Collection[str] = ()) -> Finding:
    """Combine the films' counts into one outcome, density and urgency."""
    outcome, doubt = _outcome(films)
    density_from = _density_film(films)
    count = films.get(density_from)
    per_ul = count.per_ul if count else None
    return Finding(
        outcome=outcome,
        urgent=bool(films.thin and films.thin.urgent) or _is_urgent(per_ul, conditions, species),
        per_ul=per_ul,
        density_from=density_from,
        inconclusive_because=doubt,
        films=films,
    )


def _outcome(films: Films) -> tuple[str, str]:
    """The slide's outcome, and the reason if it is inconclusive."""
    outcomes = [count.outcome for _film, count in films]
    if POSITIVE in outcomes:
        return POSITIVE, ""
    doubts = [count.inconclusive_because for _film, count in films if count.inconclusive_because]
    if serious := [doubt for doubt in doubts if doubt not in UNINFORMATIVE]:
        return INCONCLUSIVE, serious[0]
    if NONE_SEEN in outcomes:
        return NONE_SEEN, ""
    return INCONCLUSIVE, doubts[0] if doubts else "too_few_cells"


def _density_film(films: Films) -> str:
    thick, thin = ((count.per_ul or 0) if count else 0 for count in (films.thick, films.thin))
    if thin and (not thick or thick > MAX_COUNTABLE_PER_UL):
        return THIN.name
    if thick:
        return THICK.name
    # Parasites that were seen but not counted must not take the other film's zero.
    if any(count.outcome == POSITIVE and count.per_ul is None for _film, count in films):
        return ""
    zeros = [(film, count) for film, count in films if count.per_ul == 0]
    conclusive = [(film, count) for film, count in zeros if count.outcome != INCONCLUSIVE]
    return (conclusive or zeros)[0][0].name if zeros else ""


def _is_urgent(per_ul: int | None, conditions: Conditions, species: Collection[str]) -> bool:
    if not per_ul:
        return False
    if "knowlesi" in species and per_ul > URGENT_KNOWLESI_PER_UL:
        return True
    # An anaemic patient reaches the limit's share of red cells at a lower density.
    red_cells = min(conditions.red_cells_per_ul or THIN.assumed_per_ul, THIN.assumed_per_ul)
    return 100 * per_ul >= Fraction(str(conditions.urgent_percent)) * red_cells
