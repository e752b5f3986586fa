"""A month's signed slides, sorted by all that the monthly table and DHIS2 tell apart."""

from collections import Counter
from datetime import date
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from dateutil.relativedelta import relativedelta
from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce

from diagnosis.models import Outcome, Slide
from diagnosis.patients import illness
from diagnosis.reporting import summaries
from diagnosis.reporting.models import AgeBand
from diagnosis.reporting.period import Period
from labsite.models import Site

SAMPLED_AT = Coalesce("collected_at", "created_at")
RAPID_TESTS: dict[str, bool] = {
    Slide.RapidTest.FALCIPARUM: True,
    Slide.RapidTest.OTHER: True,
    Slide.RapidTest.BOTH: True,
    Slide.RapidTest.NOT_REACTIVE: False,
}


class Case(NamedTuple):
    """One slide, by its standing result."""

    outcome: str
    # One species, "mixed", or "" unless the slide is positive.
    species: str
    gametocytes: bool
    urgent: bool
    thin_only: bool
    # None if there was no valid rapid test.
    rapid_positive: bool | None
    ages: str
    sex: str
    pregnant: bool
    follow_up: bool


def of_month(site: Site, month: Period) -> Counter[Case]:
    """Count the slides that were first signed in the month, in two queries."""
    slides = Slide.objects.filter(pk__in=summaries.within(site, month).values("slide"))
    follow_ups = _follow_ups(site, slides)
    rows = slides.values(
        "pk",
        "pregnant",
        sampled_at=SAMPLED_AT,
        signed_rapid_test=F("result__snapshot__rapid_test"),
        born_on=F("patient__identity__born_on"),
        sex=F("patient__identity__sex"),
        outcome=F("result__outcome"),
        species=F("result__species"),
        has_gametocytes=F("result__has_gametocytes"),
        urgent=F("result__urgent"),
        thick_outcome=F("result__thick_outcome"),
    )
    zone = site.zone
    return Counter(
        Case(
            outcome=row["outcome"],
            species=summaries.species_of(row["outcome"], row["species"]),
            gametocytes=row["has_gametocytes"],
            urgent=row["urgent"],
            thin_only=not row["thick_outcome"],
            rapid_positive=RAPID_TESTS.get(row["signed_rapid_test"]),
            ages=_age_band(row["born_on"], row["sampled_at"].astimezone(zone).date()),
            sex=row["sex"] or "",
            pregnant=bool(row["pregnant"]),
            follow_up=row["pk"] in follow_ups,
        )
        for row in rows
    )


def _age_band(born_on: date | None, day: date) -> str:
    if born_on is None:
        return AgeBand.UNKNOWN
    years = relativedelta(day, born_on).years
    return AgeBand.UNDER_5 if years < 5 else AgeBand.FROM_5_TO_14 if years < 15 else AgeBand.FROM_15


def _follow_ups(site: Site, slides: QuerySet[Slide]) -> set[int]:
    """The ids of the follow-ups among all the signed slides of these slides' patients."""
    signed = Slide.objects.filter(patient__in=slides.values("patient"), result__isnull=False)
    rows = signed.order_by("patient", SAMPLED_AT, "pk").values_list(
        "patient", "pk", SAMPLED_AT, "result__outcome", "case"
    )
    zone, found = site.zone, set[int]()
    for _patient, own in groupby(rows, itemgetter(0)):
        tests = {
            pk: illness.Test(at.astimezone(zone).date(), outcome == Outcome.POSITIVE, stated)
            for _patient, pk, at, outcome, stated in own
        }
        places = zip(tests, illness.places(tests.values()), strict=True)
        found |= {pk for pk, place in places if place.is_follow_up}
    return found
