"""What a slide showed, and the one form in which readings and results store it."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

from diagnosis.films.film import NONE_SEEN, POSITIVE, Film, FilmCount, Sample
from diagnosis.films.thick import MAX_COUNTABLE_PER_UL, THICK, ThickCount
from diagnosis.films.thin import THIN, ThinCount

# In the order in which a lab reads them.
FILMS: dict[str, Film] = {film.name: film for film in (THICK, THIN)}


@dataclass(frozen=True)
class Films:
    """Each film's own count, or None for a film that was not read."""

    thin: ThinCount | None = None
    thick: ThickCount | None = None

    @classmethod
    def of(cls, counts: Iterable[FilmCount]) -> Self:
        """Keep the last count of each film."""
        by_film: dict[str, Any] = {count.film: count for count in counts}
        return cls(**by_film)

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
    # Further counts of the same films, such as the photos' beside the eyepiece's.
    other_counts: tuple[FilmCount, ...] = ()
    # What a rapid test showed, where it is reported alone and there is no film.
    rapid_test: str = ""

    @property
    def counts(self) -> list[FilmCount]:
        return [*(count for _film, count in self.films), *self.other_counts]

    @property
    def density_count(self) -> FilmCount | None:
        """The count that the density is from."""
        return self.films.get(self.density_from)

    @property
    def is_estimate(self) -> bool:
        """Whether the density rests on a sample of the cells in the photos."""
        return bool(self.per_ul and self.density_count and self.density_count.sample)

    @property
    def chosen(self) -> str:
        """The id of that count, by which `assess` makes the same choice again."""
        return self.density_count.id if self.density_count else ""

    @property
    def per_ul_low(self) -> int | None:
        return self.density_count.per_ul_low if self.density_count else None

    @property
    def per_ul_high(self) -> int | None:
        return self.density_count.per_ul_high if self.density_count else None

    @property
    def parasitaemia(self) -> ThinCount | None:
        """The thin count whose share of infected cells is given beside the density.

        Not one that had too few cells to replace a crowded thick film's: it would understate.
        """
        thin = self.films.thin
        is_crowded = self.density_from == THICK.name and (self.per_ul or 0) > MAX_COUNTABLE_PER_UL
        return thin if thin and thin.asexual and not (thin.overruled or is_crowded) else None

    @property
    def has_gametocytes(self) -> bool:
        return any(count.gametocytes for count in self.counts)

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
        others = [{"film": count.film, **asdict(count)} for count in self.other_counts]
        stored = asdict(self) | {"other_counts": others}
        if not self.rapid_test:
            del stored["rapid_test"]
        return stored

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        films = Films.of(_count(name, **count) for name, count in stored["films"].items() if count)
        others = tuple(_count(**count) for count in stored["other_counts"])
        values: dict[str, Any] = {"films": films, "other_counts": others}
        return cls(**stored | values)


def _count(film: str, sample: dict[str, Any] | None = None, **figures: Any) -> FilmCount:
    return FILMS[film].count_class(sample=Sample(**sample) if sample else None, **figures)
