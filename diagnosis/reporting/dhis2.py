"""A month's counts as a DHIS2 data value set. Smearlab writes the file, and sends nothing."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from dateutil.relativedelta import relativedelta
from django.http import JsonResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.exceptions import Conflict, Refused
from diagnosis.models import Result
from diagnosis.reporting.models import Dhis2Element, Dhis2Mapping
from diagnosis.reporting.register import standing_results
from diagnosis.results import wording
from labsite.models import Site

Figure, Ages = Dhis2Element.Figure, Dhis2Element.Ages


class Case(NamedTuple):
    """All that decides where a slide is counted."""

    figures: frozenset[str]
    ages: frozenset[str]
    sex: str

    def counts_in(self, element: Dhis2Element) -> bool:
        return (
            element.figure in self.figures
            and (not element.ages or element.ages in self.ages)
            and element.sex in ("", self.sex)
        )


@dataclass(frozen=True)
class Month:
    first: date
    mapping: Dhis2Mapping
    values: list[tuple[Dhis2Element, int]]
    # Slides that belong to a mapped figure, but whose age or sex fits none of its rows.
    left_out: int
    is_over: bool

    def data_value_set(self) -> dict[str, Any]:
        """With its zeros, so that sending an amended month again clears what was there."""
        return _filled(
            dataSet=self.mapping.data_set,
            period=f"{self.first:%Y%m}",
            orgUnit=self.mapping.org_unit,
            attributeOptionCombo=self.mapping.attribute_option_combo,
            dataValues=[
                _filled(
                    dataElement=element.data_element,
                    categoryOptionCombo=element.category_option_combo,
                    value=str(count),
                )
                for element, count in self.values
            ],
        )


def count_month(site: Site, day: date) -> Month:
    if site.is_demo:
        raise Conflict("demo", _("A demo site's figures are not real, so none go to DHIS2."))
    mapping = Dhis2Mapping.objects.filter(site=site).first()
    if mapping is None or not (elements := list(mapping.elements.all())):
        raise Conflict("not_mapped", _("An admin has yet to enter this site's DHIS2 mapping."))
    first, today = day.replace(day=1), timezone.localdate(None, site.zone)
    if first > today:
        raise Refused("future_month", _("This month has not begun."))
    last = first + relativedelta(day=31)
    cases = Counter(map(_case, standing_results(site, first, last).iterator()))
    values = [
        (element, sum(n for case, n in cases.items() if case.counts_in(element)))
        for element in elements
    ]
    mapped = {element.figure for element in elements}
    left_out = sum(
        n
        for case, n in cases.items()
        if (case.figures & mapped) - {each.figure for each in elements if case.counts_in(each)}
    )
    return Month(first, mapping, values, left_out, is_over=last < today)


def response(month: Month) -> JsonResponse:
    name = f"dhis2-{month.mapping.site.code}-{month.first:%Y-%m}.json"
    return JsonResponse(
        month.data_value_set(),
        json_dumps_params={"indent": 2},
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def _case(result: Result) -> Case:
    figures = {Figure.EXAMINED.value, result.outcome}
    figures.update([Figure.MIXED.value] if len(result.species) > 1 else result.species)
    if result.gametocytes:
        figures.add(Figure.GAMETOCYTES.value)
    if result.urgent:
        figures.add(Figure.URGENT.value)
    sex = "" if result.patient.is_erased else result.patient.identity.sex
    return Case(frozenset(figures), frozenset(_age_bands(result)), sex)


def _age_bands(result: Result) -> list[str]:
    if result.patient.is_erased or (born_on := result.patient.identity.born_on) is None:
        return [Ages.UNKNOWN]
    sampled = wording.collected_at(result) or result.slide.created_at
    years = relativedelta(timezone.localdate(sampled, result.site.zone), born_on).years
    if years < 5:
        return [Ages.UNDER_5]
    return [Ages.FROM_5, Ages.FROM_5_TO_14 if years < 15 else Ages.FROM_15]


def _filled(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
