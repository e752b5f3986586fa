"""Adding up a reading: what each field contributes, and the finding that follows from the sum."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from diagnosis import films
from diagnosis.films import FILMS, THIN
from diagnosis.models import Reading

WAITING, FAILED, FLAGGED, REJECTED, CHECKED = "waiting", "failed", "flagged", "rejected", "checked"
UNCOUNTED = (WAITING, FAILED, REJECTED)


class FieldTotal(NamedTuple):
    """One field's part in a reading. It is stored as a JSON list in `Reading.cached_totals`."""

    field_id: int
    # One of the constants above, or "" for an analysed field that needs no attention.
    standing: str
    film: str
    # The counts are zero unless the field is counted. Reference cells are those that parasites
    # are counted against: red cells in a thin film, and white cells in a thick one.
    reference: int = 0
    asexual: int = 0
    gametocytes: int = 0
    unsure: int = 0
    undecided: int = 0
    confirmed_singly: int = 0
    # Confirmed parasites in a rejected field.
    set_aside: int = 0
    sensitivity: float = 1.0


class Totals:
    """A reading's counts and finding, worked out without loading any cell."""

    def __init__(self, reading: Reading, fields: Iterable[FieldTotal]) -> None:
        self.reading, self.slide = reading, reading.slide
        self.fields = {each.field_id: each for each in fields}

    def sum(self, name: str, film: films.Film | None = None) -> int:
        return sum(getattr(each, name) for each in self._of(film))

    def _of(self, film: films.Film | None) -> list[FieldTotal]:
        return [each for each in self.fields.values() if film is None or each.film == film.name]

    def field_ids(self, *standings: str) -> list[int]:
        return [pk for pk, each in self.fields.items() if each.standing in standings]

    @property
    def parasites(self) -> int:
        """Those confirmed in the photos that count."""
        return self.sum("asexual") + self.sum("gametocytes")

    @cached_property
    def tallies(self) -> list[films.Tally]:
        return [*self.reading.tallies, *map(self.in_photos, FILMS.values())]

    def in_photos(self, film: films.Film) -> films.Tally:
        names = ("asexual", "gametocytes", "unsure", "set_aside")
        return film.in_photos(
            sum(each.standing not in UNCOUNTED for each in self._of(film)),
            self.sum("reference", film),
            **{name: self.sum(name, film) for name in names},
        )

    @cached_property
    def sensitivity(self) -> float:
        """That of the least sensitive thin-film model that took part."""
        return max(0.01, min((each.sensitivity for each in self._of(THIN)), default=1.0))

    @cached_property
    def conditions(self) -> films.Conditions:
        site = self.slide.site
        return films.Conditions(
            minimum_cells=site.minimum_cells,
            target_cells=site.target_cells,
            minimum_fields=site.negative_fields,
            urgent_percent=site.urgent_percent,
            sensitivity=self.sensitivity,
            red_cells_per_ul=self.slide.red_cells_per_ul,
            white_cells_per_ul=self.slide.white_cells_per_ul,
        )

    @cached_property
    def finding(self) -> films.Finding:
        return self.finding_by("")

    def finding_by(self, chosen: str) -> films.Finding:
        """The finding if the signer chooses the count with this id."""
        return films.assess(self.conditions, self.tallies, self.reading.species, chosen)
