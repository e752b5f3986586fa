"""The thick film: parasites are counted against white cells, as in WHO's MM-SOP-08 and 09."""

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

# Count to 200 white cells if there are 100 parasites by then, else to 500.
SHORT_COUNT, LONG_COUNT, PARASITES_FOR_SHORT_COUNT = 200, 500, 100
# Above this density parasites are too crowded to count, and the thin film takes over.
MAX_COUNTABLE_PER_UL = 80_000

EYEPIECE, PHOTOS, ENTERED = "eyepiece", "photos", "entered"


@dataclass(frozen=True)
class ThickTally:
    """What was counted in a thick film, and what the lab entered for it on the slide."""

    fields: int = 0
    white_cells: int = 0
    asexual: int = 0
    gametocytes: int = 0
    method: str = EYEPIECE
    # Of photos: unsure cells, and confirmed parasites that the count leaves out.
    unsure: int = 0
    set_aside: int = 0
    # "seen", "none_seen" or "unreadable", with no count behind it. It stands if nothing is counted.
    stated: str = ""
    stated_per_ul: int | None = None

    @property
    def parasites(self) -> int:
        return self.asexual + self.gametocytes

    def with_photos(self, photos: "ThickTally") -> "ThickTally":
        """Choose between this count at the eyepiece and that of photos, and lose no parasite.

        The eyepiece stands unless the photos alone have parasites, or alone give a density.
        """
        if photos == ThickTally(method=photos.method):
            return self
        photos = replace(
            photos, method=PHOTOS, stated=self.stated, stated_per_ul=self.stated_per_ul
        )
        chosen = max((self, photos), key=_worth) if any(_worth(self)) else photos
        left_out = photos.parasites if chosen is self else 0
        return replace(
            chosen,
            gametocytes=chosen.gametocytes or max(self.gametocytes, photos.gametocytes),
            unsure=photos.unsure,
            set_aside=photos.set_aside + left_out,
        )


@dataclass(frozen=True, kw_only=True)
class ThickCount(FilmCount):
    # "eyepiece", "photos", or "entered" for an outcome that was typed in with no count.
    method: str
    fields: int = 0
    white_cells: int = 0
    unsure: int = 0
    white_cells_per_ul: int
    gametocytes_per_ul: int | None = None


class ThickFilm(Film):
    name = "thick"
    title = gettext_noop("Thick film")
    count_class = ThickCount
    labels = ("infected", "white_cell", "artefact", "unsure")
    reference_labels = ("white_cell",)
    reference = "white_cells"
    assumed_per_ul = 8000
    can_rule_out = True
    loinc = ("637-9", "Plasmodium sp identified in Blood by Thick film")
    parasite_text = gettext_noop("Parasite")
    counted_text = gettext_noop("Asexual parasites: %(asexual)s · White cells: %(white_cells)s")
    examined_text = gettext_noop("No parasites seen in %(fields)s fields")
    basis_text = gettext_noop("%(white_cells_per_ul)s white cells per µL")

    def assess(self, tally: ThickTally | None, conditions: Conditions) -> ThickCount | None:
        if tally is None:
            return None
        cells_per_ul = self.cells_per_ul(conditions)
        parasites = tally.parasites
        if _entry_stands(tally):
            return _entered(tally, cells_per_ul)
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
            white_cells_per_ul=cells_per_ul,
        )
        if not tally.white_cells:
            return replace(count, per_ul=None if tally.asexual or doubt else 0)
        # Both counts are samples, so the interval is that of the parasites' share of the two.
        low, high = interval(tally.asexual, tally.asexual + tally.white_cells)
        per_cell = Fraction(cells_per_ul, tally.white_cells)
        return replace(
            count,
            per_ul=_density(tally.asexual, per_cell),
            per_ul_low=round(cells_per_ul * low / (1 - low)),
            per_ul_high=max(1, round(cells_per_ul * high / (1 - high))),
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


def _worth(tally: ThickTally) -> tuple[bool, ...]:
    """Rank a count by how much it tells."""
    has_density = bool(tally.asexual and tally.white_cells)
    return (
        has_density,
        tally.asexual > 0,
        tally.parasites > 0,
        bool(tally.fields or tally.white_cells),
    )


def _entry_stands(tally: ThickTally) -> bool:
    """Whether the count says no more than what was entered on the slide, if anything was."""
    if tally.parasites:
        return False
    has_doubt = bool(tally.unsure or tally.set_aside)
    is_counted = bool(tally.fields or tally.white_cells)
    if tally.method == PHOTOS and tally.stated:
        return tally.stated == "seen" or not has_doubt
    return not (is_counted or has_doubt)


def _doubt(tally: ThickTally, minimum_fields: int) -> str:
    if tally.set_aside:
        return "parasites_set_aside"
    if tally.unsure:
        return "unsure_cells"
    if tally.stated == "seen":
        return "entered_as_seen"
    if tally.method == PHOTOS:
        return "photos_only"
    if tally.fields < max(minimum_fields, 1):
        return "too_few_fields"
    return ""


def _entered(tally: ThickTally, cells_per_ul: int) -> ThickCount | None:
    if not tally.stated:
        return None
    count = ThickCount(outcome=NONE_SEEN, per_ul=0, method=ENTERED, white_cells_per_ul=cells_per_ul)
    if tally.stated == "seen":
        return replace(count, outcome=POSITIVE, per_ul=tally.stated_per_ul or None)
    if tally.stated == "unreadable":
        return replace(count, outcome=INCONCLUSIVE, per_ul=None, inconclusive_because="unreadable")
    return count


THICK = ThickFilm()
