"""The monthly table: tested and positive, by test, age, sex, pregnancy and species."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import TypedDict

from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from diagnosis.models import Outcome, PatientIdentity, Species
from diagnosis.reporting import cases, summaries
from diagnosis.reporting.cases import Case
from diagnosis.reporting.models import AgeBand
from diagnosis.reporting.period import Period
from diagnosis.reporting.spreadsheet import Cell, csv_response
from labsite.models import Site

AGES = (AgeBand.UNDER_5, AgeBand.FROM_5_TO_14, AgeBand.FROM_15, AgeBand.UNKNOWN)
GROUPS: dict[str, StrOrPromise] = {
    "all": _("All patients"),
    **{band.value: band.label for band in AGES},
    **dict(PatientIdentity.Sex.choices),
    "sex_unknown": _("Sex unknown"),
    "pregnant": _("Pregnant"),
}
SPECIES: dict[str, StrOrPromise] = {**dict(Species.choices), summaries.MIXED: _("Mixed infection")}
CSV_HEADER = ("site", "month", "cases", "group", "test", "tested", "positive", "inconclusive")


class Tested(TypedDict):
    tested: int
    positive: int
    inconclusive: int


class Tests(TypedDict):
    # Slides whose thick film was read, with or without the thin film.
    microscopy: Tested
    thin_only: Tested
    # Invalid tests are left out.
    rapid_test: Tested


class Positives(TypedDict):
    microscopy: int
    thin_only: int


class Section(TypedDict):
    groups: dict[str, Tests]
    # Each positive slide is under exactly one heading.
    species: dict[str, Positives]


class MonthlyTable(TypedDict):
    site: str
    is_demo: bool
    month: str
    is_over: bool
    new: Section
    follow_up: Section


def build(site: Site, day: date) -> MonthlyTable:
    """The table of the month that holds `day`."""
    month = Period.month(day, site.zone)
    counted = cases.of_month(site, month)
    new = Counter({case: n for case, n in counted.items() if not case.follow_up})
    return MonthlyTable(
        site=site.code,
        is_demo=site.is_demo,
        month=f"{month.start:%Y-%m}",
        is_over=month.is_over,
        new=_section(new),
        follow_up=_section(counted - new),
    )


def response(table: MonthlyTable) -> HttpResponse:
    return csv_response(f"month-{table['site']}-{table['month']}.csv", CSV_HEADER, _csv_rows(table))


def _csv_rows(table: MonthlyTable) -> Iterator[list[Cell]]:
    site = f"{table['site']} (DEMO)" if table["is_demo"] else table["site"]
    month = date.fromisoformat(f"{table['month']}-01")
    for kind, section in (("new", table["new"]), ("follow_up", table["follow_up"])):
        for group, tests in section["groups"].items():
            for test in ("microscopy", "thin_only", "rapid_test"):
                n = tests[test]
                yield [
                    site,
                    month,
                    kind,
                    group,
                    test,
                    n["tested"],
                    n["positive"],
                    n["inconclusive"],
                ]
        for species, positives in section["species"].items():
            for film in ("microscopy", "thin_only"):
                yield [site, month, kind, species, film, None, positives[film], None]


def _section(counted: Counter[Case]) -> Section:
    groups = {
        group: Tests(microscopy=_none(), thin_only=_none(), rapid_test=_none()) for group in GROUPS
    }
    species = {name: Positives(microscopy=0, thin_only=0) for name in SPECIES}
    for case, n in counted.items():
        if case.species:
            species[case.species]["thin_only" if case.thin_only else "microscopy"] += n
        for group in ["all", case.ages, case.sex or "sex_unknown"] + ["pregnant"] * case.pregnant:
            slides = groups[group]["thin_only" if case.thin_only else "microscopy"]
            slides["tested"] += n
            slides["positive"] += n * (case.outcome == Outcome.POSITIVE)
            slides["inconclusive"] += n * (case.outcome == Outcome.INCONCLUSIVE)
            if case.rapid_positive is not None:
                groups[group]["rapid_test"]["tested"] += n
                groups[group]["rapid_test"]["positive"] += n * case.rapid_positive
    return Section(groups=groups, species=species)


def _none() -> Tested:
    return Tested(tested=0, positive=0, inconclusive=0)
