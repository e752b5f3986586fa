"""A month's counts as a DHIS2 data value set. Smearlab writes the file, and sends nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.http import JsonResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.exceptions import Conflict, Refused
from diagnosis.reporting import cases
from diagnosis.reporting.cases import Case
from diagnosis.reporting.models import Dhis2Element, Dhis2Mapping
from diagnosis.reporting.period import Period
from labsite.age_bands import UNKNOWN, Band
from labsite.models import Site

Figure, Cases, Films = Dhis2Element.Figure, Dhis2Element.Cases, Dhis2Element.Films


@dataclass(frozen=True)
class Month:
    period: Period
    mapping: Dhis2Mapping
    values: list[tuple[Dhis2Element, int]]
    # Tests that belong to a mapped figure, but are missing from its rows by age or by sex.
    left_out: int
    # The day on which the site was set up, if the month had begun by then.
    started_on: date | None

    @property
    def is_whole(self) -> bool:
        return self.period.is_over and self.started_on is None

    def data_value_set(self) -> dict[str, Any]:
        """Build the file. It has its zeros, so that a corrected month replaces every value."""
        is_complete = self.is_whole and self.mapping.fills_whole_form
        return _filled(
            dataSet=self.mapping.data_set,
            completeDate=is_complete and self.period.today.isoformat(),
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
    month = Period.month(day, site)
    if month.start > month.today:
        raise Refused("future_month", _("This month has not begun."))
    bands = {Band.named(each.ages) for each in elements if each.ages not in ("", UNKNOWN)}
    counted = cases.count(site, month, bands)
    founded = timezone.localdate(site.created_at, site.zone)
    if month.end < founded and not counted:
        message = _(
            "This site did not use Smearlab yet in that month. The file’s zeros would delete what "
            "DHIS2 holds."
        )
        raise Refused("before_site", message)
    counts, left_out = dict.fromkeys(elements, 0), 0
    for case, n in counted.items():
        figures = _figures(case)
        of_slide = [e for e in elements if e.figure in figures and _fits_slide(e, case)]
        of_patient = [e for e in of_slide if _fits_patient(e, case)]
        for element in of_patient:
            counts[element] += n
        left_out += n * _is_left_out(case, of_slide, of_patient)
    started_on = founded if founded > month.start else None
    return Month(month, mapping, list(counts.items()), left_out, started_on)


def response(month: Month) -> JsonResponse:
    name = f"dhis2-{month.mapping.site.code}-{month.period.start:%Y-%m}.json"
    return JsonResponse(
        month.data_value_set(),
        json_dumps_params={"indent": 2},
        headers={
            "Content-Disposition": f'attachment; filename="{name}"',
            "Smearlab-Whole-Month": str(month.is_whole).lower(),
        },
    )


def _figures(case: Case) -> set[str]:
    applies = {
        Figure.EXAMINED: bool(case.outcome),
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
    films = case.outcome and (Films.THIN_ONLY if case.thin_only else Films.THICK)
    return element.cases in (Cases.ALL, kind) and element.films in (Films.ANY, films)


def _fits_patient(element: Dhis2Element, case: Case) -> bool:
    sexes = ["", case.sex, Dhis2Element.PREGNANT if case.pregnant else ""]
    return element.ages in ("", *case.ages) and element.sex in sexes


def _is_left_out(case: Case, of_slide: list[Dhis2Element], of_patient: list[Dhis2Element]) -> bool:
    """Whether a figure has no row for the patient, or none among its rows by age or by sex.

    A row for all ages does not excuse the rows by age, to which an unknown age is still lost.
    """
    groups: list[Callable[[Dhis2Element], object]] = [lambda row: True]
    if case.ages == (UNKNOWN,):
        groups.append(lambda row: row.ages)
    if not case.sex:
        groups.append(lambda row: row.sex)
    # A box for pregnant women is not meant to hold everyone.
    wanted = [row for row in of_slide if row.sex != Dhis2Element.PREGNANT]
    return any(
        {row.figure for row in wanted if is_in(row)} - {r.figure for r in of_patient if is_in(r)}
        for is_in in groups
    )


def _filled(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
