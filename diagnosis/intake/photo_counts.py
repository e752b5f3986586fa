"""How far a slide's photos have come toward the count that each film needs, before any review."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.utils.translation import gettext as _

from diagnosis.analysis import overlaps
from diagnosis.films import FILMS, THICK, THIN, Conditions, Film
from diagnosis.models import Field
from diagnosis.results.wording import number
from labsite.models import Site


@dataclass(frozen=True)
class Progress:
    counted: int
    target: int
    text: str
    # Empty while more photos are needed.
    note: str


def cells_in(field: Field) -> str:
    """An analysed field's count of the cells that its film's parasites are counted against."""
    texts = {THIN.name: _("Red cells: %(n)s"), THICK.name: _("White cells: %(n)s")}
    return texts[field.film] % {"n": number(_reference_cells(field))}


def progress(site: Site, fields: Iterable[Field]) -> list[Progress]:
    """One for each film that has an analysed field among these. Each cell counts once."""
    analysed = [field for field in fields if hasattr(field, "analysis")]
    conditions = Conditions(minimum_cells=site.minimum_cells, target_cells=site.target_cells)
    counts, found = overlaps.own_counts(analysed), []
    for film in FILMS.values():
        if own := [counts[field.pk] for field in analysed if field.film == film.name]:
            counted, suspects, _doubtful = map(sum, zip(*own, strict=True))
            shown = 0 if analysed[0].slide.hides_model else suspects
            found.append(_progress(film, counted, shown, conditions))
    return found


def _reference_cells(field: Field) -> int:
    return int(getattr(field.analysis, FILMS[field.film].reference))


def _progress(film: Film, counted: int, suspects: int, conditions: Conditions) -> Progress:
    # Photos cannot rule parasites out, so they always count toward a density.
    sure, likely = (film.target(max(1, n), conditions) for n in (0, suspects))
    texts = {
        THIN.name: _("%(n)s of %(target)s red cells"),
        THICK.name: _("%(n)s of %(target)s white cells"),
    }
    text = texts[film.name] % {"n": number(counted), "target": number(likely["target"])}
    note = ""
    if counted >= sure["target"]:
        note = _("The target is reached.")
    elif counted >= likely["target"]:
        note = _("Enough, if the reviewer confirms %(n)d parasites.")
        note %= {"n": likely["from_asexual"]}
    return Progress(counted, likely["target"], text, note)
