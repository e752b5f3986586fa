"""The monthly and weekly tables: tested and positive, by test, age, sex, pregnancy and species."""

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
from diagnosis.reporting.period import Period
from diagnosis.reporting.spreadsheet import Cell, csv_response
from labsite import age_bands
from labsite.models import Site

SEXES: dict[str, StrOrPromise] = {
    **dict(PatientIdentity.Sex.choices),
    "sex_unknown": _("Sex unknown"),
}
SPECIES: dict[str, StrOrPromise] = {**dict(Species.choices), summaries.MIXED: _("Mixed infection")}
# After the site and the period.
CSV_COLUMNS = ("cases", "group", "test", "tested", "positive", "inconclusive")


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
    # By age band, and then by sex.
    age_and_sex: dict[str, dict[str, Tests]]
    # Each positive slide is under exactly one heading.
    species: dict[str, Positives]


class Table(TypedDict):
    site: str
    is_demo: bool
    start: date
    end: date
    is_over: bool
    new: Section
    follow_up: Section


class MonthlyTable(Table):
    month: str


class WeeklyTable(Table):
    # The ISO week, such as 2026-W10.
    week: str


def of_month(site: Site, day: date) -> MonthlyTable:
    """The table of the month that holds `day`."""
    return {"month": f"{day:%Y-%m}", **_table(site, Period.month(day, site))}


def of_week(site: Site, day: date) -> WeeklyTable:
    """The table of the week that holds `day`."""
    year, week, _weekday = day.isocalendar()
    return {"week": f"{year}-W{week:02}", **_table(site, Period.week(day, site))}


def response(table: Table, step: str) -> HttpResponse:
    """The CSV file. `step` is "month" or "week"."""
    name = f"{step}-{table['site']}-{table.get(step)}.csv"
    site = f"{table['site']} (DEMO)" if table["is_demo"] else table["site"]
    rows = ([site, table["start"], *row] for row in _csv_rows(table))
    return csv_response(name, ("site", step, *CSV_COLUMNS), rows)


def _table(site: Site, period: Period) -> Table:
    bands = age_bands.parse(site.age_limits)
    ages = [*(band.name for band in bands), age_bands.UNKNOWN]
    counted = cases.count(site, period, bands)
    new = Counter({case: n for case, n in counted.items() if not case.follow_up})
    return Table(
        site=site.code,
        is_demo=site.is_demo,
        start=period.start,
        end=period.end,
        is_over=period.is_over,
        new=_section(new, ages),
        follow_up=_section(counted - new, ages),
    )


def _csv_rows(table: Table) -> Iterator[list[Cell]]:
    for kind, section in (("new", table["new"]), ("follow_up", table["follow_up"])):
        crossed = {
            f"{age}/{sex}": tests
            for age, by_sex in section["age_and_sex"].items()
            for sex, tests in by_sex.items()
        }
        for group, tests in (section["groups"] | crossed).items():
            for test in ("microscopy", "thin_only", "rapid_test"):
                n = tests[test]
                yield [kind, group, test, n["tested"], n["positive"], n["inconclusive"]]
        for species, positives in section["species"].items():
            for film in ("microscopy", "thin_only"):
                yield [kind, species, film, None, positives[film], None]


def _section(counted: Counter[Case], ages: list[str]) -> Section:
    groups = {group: _no_tests() for group in ("all", *ages, *SEXES, "pregnant")}
    crossed = {age: {sex: _no_tests() for sex in SEXES} for age in ages}
    species = {name: Positives(microscopy=0, thin_only=0) for name in SPECIES}
    for case, n in counted.items():
        if case.species:
            species[case.species]["thin_only" if case.thin_only else "microscopy"] += n
        age, sex = case.ages[0], case.sex or "sex_unknown"
        names = ["all", age, sex] + ["pregnant"] * case.pregnant
        for tests in (*(groups[name] for name in names), crossed[age][sex]):
            _add(tests, case, n)
    return Section(groups=groups, age_and_sex=crossed, species=species)


def _add(tests: Tests, case: Case, n: int) -> None:
    slides = tests["thin_only" if case.thin_only else "microscopy"]
    slides["tested"] += n * bool(case.outcome)
    slides["positive"] += n * (case.outcome == Outcome.POSITIVE)
    slides["inconclusive"] += n * (case.outcome == Outcome.INCONCLUSIVE)
    if case.rapid_positive is not None:
        tests["rapid_test"]["tested"] += n
        tests["rapid_test"]["positive"] += n * case.rapid_positive


def _no_tests() -> Tests:
    none = Tested(tested=0, positive=0, inconclusive=0)
    return Tests(microscopy=none.copy(), thin_only=none.copy(), rapid_test=none.copy())
