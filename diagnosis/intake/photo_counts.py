"""How far a slide's photos have come toward the count that each film needs, before any review."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.utils.translation import gettext as _

from diagnosis.films import FILMS, THICK, THIN, Conditions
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
    """One for each film that has an analysed field among these."""
    analysed = [field for field in fields if hasattr(field, "analysis")]
    found = []
    for film, describe in ((THICK, _thick), (THIN, _thin)):
        if own := [field for field in analysed if field.film == film.name]:
            rule = film.stopping_rule(
                Conditions(minimum_cells=site.minimum_cells, target_cells=site.target_cells)
            )
            has_many = sum(field.analysis.suspects for field in own) >= rule["parasites"]
            found.append(describe(sum(map(_reference_cells, own)), has_many, rule))
    return found


def _reference_cells(field: Field) -> int:
    return int(getattr(field.analysis, FILMS[field.film].reference))


def _thin(counted: int, has_many: bool, rule: dict[str, int]) -> Progress:
    target = rule["target_cells"]
    text = _("%(n)s of %(target)s red cells") % {"n": number(counted), "target": number(target)}
    may_stop = has_many and counted >= rule["minimum_cells"]
    return Progress(counted, target, text, _note(counted >= target, may_stop, rule))


def _thick(counted: int, has_many: bool, rule: dict[str, int]) -> Progress:
    target = rule["short_count"] if has_many else rule["long_count"]
    text = _("%(n)s of %(target)s white cells") % {"n": number(counted), "target": number(target)}
    return Progress(
        counted, target, text, _note(counted >= rule["long_count"], counted >= target, rule)
    )


def _note(is_reached: bool, may_stop: bool, rule: dict[str, int]) -> str:
    if is_reached:
        return _("The target is reached.")
    if may_stop:
        return _("Enough, if the reviewer confirms %(n)d parasites.") % {"n": rule["parasites"]}
    return ""
