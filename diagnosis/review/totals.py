"""Adding up a reading: what each field contributes, and the finding that follows from the sum."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from diagnosis import films
from diagnosis.films import THICK, THIN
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
    def thin(self) -> films.ThinTally:
        """The manual count if there is one, and otherwise the photos' count."""
        photos = films.ThinTally(self.sum("reference", THIN), **self._seen_in_photos(THIN))
        if manual := self.reading.manual_count:
            return replace(photos, **manual, set_aside=photos.set_aside + photos.parasites)
        return photos

    @cached_property
    def thick(self) -> films.ThickTally:
        """The count at the eyepiece, combined with the photos' and with what the lab entered.

        A cross-check or practice gets nothing from the slide, which would give the answer away.
        """
        by_eye = films.ThickTally(**self.reading.thick_count or {})
        if self.reading.kind not in Reading.ANONYMOUS and not by_eye.stated:
            slide = self.slide
            by_eye = replace(by_eye, stated=slide.thick_film, stated_per_ul=slide.thick_film_per_ul)
        photos = films.ThickTally(
            fields=sum(each.standing not in UNCOUNTED for each in self._of(THICK)),
            white_cells=self.sum("reference", THICK),
            **self._seen_in_photos(THICK),
        )
        return by_eye.with_photos(photos)

    def _seen_in_photos(self, film: films.Film) -> dict[str, Any]:
        names = ("asexual", "gametocytes", "unsure", "set_aside")
        return {name: self.sum(name, film) for name in names}

    @cached_property
    def sensitivity(self) -> float:
        """That of the least sensitive thin-film model that took part. 1 for a manual count."""
        if self.reading.manual_count:
            return 1.0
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
        return films.assess(
            self.conditions, thin=self.thin, thick=self.thick, species=self.reading.species
        )
