"""What people did to each slide, kept on paper, and what the rules make of it.

This imports nothing from the product, so that the two cannot share a mistake.
"""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

URGENT_PER_UL, KNOWLESI_PER_UL, RED_CELLS_PER_UL = 250_000, 100_000, 5_000_000
# The cells that parasites are counted against, in each photo of a film.
REFERENCE_CELLS = {"thick": 4, "thin": 30}
# A reviewer's marks, and then a microscopist's, which a reviewer must still decide.
PARASITE, GAMETOCYTE, UNSURE, DISMISSED = "parasite", "gametocyte", "unsure", "dismissed"
PROPOSED = "proposed"
SEEN = (PARASITE, GAMETOCYTE, UNSURE, PROPOSED)


class Count(NamedTuple):
    asexual: int
    gametocytes: int
    per_ul: int | None
    is_positive: bool


@dataclass
class Sheet:
    """One reader's work on a slide. The first reading's sheet passes from hand to hand."""

    thick: dict | None = None
    thin: dict | None = None
    species: list = field(default_factory=list)
    comment: str = ""
    # By (photo, cell).
    marks: dict = field(default_factory=dict)
    authors: dict = field(default_factory=dict)
    rejected: set = field(default_factory=set)
    # The count that its reader went by, where they were asked.
    chosen: str = ""
    is_signed: bool = False

    def marked(self, *marks):
        return {cell for cell, mark in self.marks.items() if mark in marks}

    def forget(self, photo):
        """Take a photo off the sheet. Returns a sheet of what was said of it."""
        own = {cell: self.marks.pop(cell) for cell in list(self.marks) if cell[0] == photo}
        said = Sheet(marks=own, rejected=self.rejected & {photo})
        self.rejected.discard(photo)
        return said


@dataclass
class Glass:
    """A slide."""

    pk: int
    code: str
    patient: str
    white_cells_per_ul: int = 8000
    # Each photo's film, by its id.
    photos: dict = field(default_factory=dict)
    first: Sheet = field(default_factory=Sheet)
    # Second and third readers' sheets, by (kind, name).
    blind: dict = field(default_factory=dict)
    # The keys of those that were worked on since the last result.
    unreported: set = field(default_factory=set)
    # What they had signed about each photo that left, in case it comes back.
    away: dict = field(default_factory=dict)
    # The sheet behind the signed result.
    signed: Sheet | None = None
    # Who signed a reading since the slide became this patient's.
    signers: set = field(default_factory=set)
    # The outcome, urgency and species of the version that the ward was last given.
    released: tuple | None = None
    is_call_owed: bool = False

    def sheets(self):
        return [self.first, *self.blind.values()]

    def counts(self, sheet):
        """Each whole count on a sheet, by the name that the signing dialog gives it."""
        found, white = {}, self.white_cells_per_ul
        if thick := sheet.thick:
            found["thick-eyepiece"] = _count(thick, thick["white_cells"], white)
            if thick.get("stated") == "seen":
                found["thick-entered"] = Count(0, 0, thick.get("stated_per_ul"), True)
        if thin := sheet.thin:
            found["thin-eyepiece"] = _count(thin, thin["red_cells"], RED_CELLS_PER_UL)
        for film, per_ul in (("thick", white), ("thin", RED_CELLS_PER_UL)):
            photos = {pk for pk, its in self.photos.items() if its == film} - sheet.rejected
            marks = [(key, mark) for (pk, key), mark in sheet.marks.items() if pk in photos]
            added = sum(key.startswith("a") for key, _mark in marks) if film == "thin" else 0
            seen = {
                "asexual": sum(mark == PARASITE for _key, mark in marks),
                "gametocytes": sum(mark == GAMETOCYTE for _key, mark in marks),
            }
            cells = REFERENCE_CELLS[film] * len(photos) + added
            found[f"{film}-photos"] = _count(seen, cells, per_ul)
        return {name: count for name, count in found.items() if count.is_positive}

    def is_urgent(self, sheet, without=()):
        limit = KNOWLESI_PER_UL + 1 if "knowlesi" in sheet.species else URGENT_PER_UL
        counts = self.counts(sheet)
        return any((counts[name].per_ul or 0) >= limit for name in counts if name not in without)

    def is_surely_urgent(self, sheet):
        """Urgent, even without every count that its reader's choice may have overruled."""
        counts = self.counts(sheet)
        chosen = counts[sheet.chosen].per_ul if sheet.chosen in counts else None
        far = [n for n, count in counts.items() if chosen and (count.per_ul or 0) > 2 * chosen]
        return self.is_urgent(sheet, far)

    def has_doubt(self, sheet):
        """An unsure cell, or a parasite in a photo that was rejected."""
        set_aside = {pk for pk, _key in sheet.marked(PARASITE, GAMETOCYTE)} & sheet.rejected
        return bool(set_aside or {pk for pk, _key in sheet.marked(UNSURE)} - sheet.rejected)


def _count(seen, cells, cells_per_ul):
    asexual, gametocytes = seen["asexual"], seen["gametocytes"]
    per_ul = round(Fraction(asexual * cells_per_ul, cells)) if cells else None
    return Count(asexual, gametocytes, per_ul, bool(asexual or gametocytes))
