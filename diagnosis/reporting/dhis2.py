"""A month's counts as a DHIS2 data value set. Smearlab writes the file, and sends nothing."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from django.http import JsonResponse
from django.utils.translation import gettext as _

from diagnosis.exceptions import Conflict, Refused
from diagnosis.reporting import cases
from diagnosis.reporting.cases import Case
from diagnosis.reporting.models import AgeBand, Dhis2Element, Dhis2Mapping
from diagnosis.reporting.period import Period
from labsite.models import Site

Figure, Cases, Films = Dhis2Element.Figure, Dhis2Element.Cases, Dhis2Element.Films


@dataclass(frozen=True)
class Month:
    period: Period
    mapping: Dhis2Mapping
    values: list[tuple[Dhis2Element, int]]
    # Slides that belong to a mapped figure, but whose age or sex fits none of its rows.
    left_out: int

    def data_value_set(self) -> dict[str, Any]:
        """Build the file. It has its zeros, so that a corrected month replaces every value."""
        return _filled(
            dataSet=self.mapping.data_set,
            # DHIS2 takes this to mean that the facility has reported the whole month.
            completeDate=self.period.is_over and self.period.today.isoformat(),
            period=f"{self.period.start:%Y%m}",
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
    """Count the slides of each mapped box, from the same cases as the monthly table."""
    if site.is_demo:
        raise Conflict("demo", _("A demo site's figures are not real, so none go to DHIS2."))
    mapping = Dhis2Mapping.objects.filter(site=site).first()
    if mapping is None or not (elements := list(mapping.elements.all())):
        raise Conflict("not_mapped", _("An admin has yet to enter this site's DHIS2 mapping."))
    month = Period.month(day, site.zone)
    if month.start > month.today:
        raise Refused("future_month", _("This month has not begun."))
    counts, left_out = dict.fromkeys(elements, 0), 0
    for case, n in cases.of_month(site, month).items():
        figures = _figures(case)
        of_slide = [e for e in elements if e.figure in figures and _fits_slide(e, case)]
        of_patient = [e for e in of_slide if _fits_patient(e, case)]
        for element in of_patient:
            counts[element] += n
        # A box for pregnant women is not meant to hold everyone.
        wanted = {e.figure for e in of_slide if e.sex != Dhis2Element.PREGNANT}
        left_out += n * bool(wanted - {e.figure for e in of_patient})
    return Month(month, mapping, list(counts.items()), left_out)


def response(month: Month) -> JsonResponse:
    name = f"dhis2-{month.mapping.site.code}-{month.period.start:%Y-%m}.json"
    return JsonResponse(
        month.data_value_set(),
        json_dumps_params={"indent": 2},
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def _figures(case: Case) -> set[str]:
    applies = {
        Figure.EXAMINED: True,
        case.outcome: True,
        case.species: True,
        Figure.GAMETOCYTES: case.gametocytes,
        Figure.URGENT: case.urgent,
        Figure.RAPID_TESTED: case.rapid_positive is not None,
        Figure.RAPID_POSITIVE: case.rapid_positive,
    }
    return {figure for figure in applies if applies[figure]}


def _fits_slide(element: Dhis2Element, case: Case) -> bool:
    kind = Cases.FOLLOW_UP if case.follow_up else Cases.NEW
    films = Films.THIN_ONLY if case.thin_only else Films.THICK
    return element.cases in (Cases.ALL, kind) and element.films in (Films.ANY, films)


def _fits_patient(element: Dhis2Element, case: Case) -> bool:
    ages = ["", case.ages]
    if case.ages in (AgeBand.FROM_5_TO_14, AgeBand.FROM_15):
        ages.append(AgeBand.FROM_5)
    sexes = ["", case.sex, Dhis2Element.PREGNANT if case.pregnant else ""]
    return element.ages in ages and element.sex in sexes


def _filled(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
