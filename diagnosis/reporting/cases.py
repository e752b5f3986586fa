"""A month's signed slides, sorted by all that the monthly table and DHIS2 tell apart."""

from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta
from django.db.models import F
from django.db.models.functions import Coalesce

from diagnosis.models import Outcome, Slide
from diagnosis.reporting import summaries
from diagnosis.reporting.models import AgeBand
from diagnosis.reporting.period import Period
from labsite.models import Site

# A smear this soon after a positive one follows up the same illness.
FOLLOW_UP_WITHIN = timedelta(days=28)
# A smear this soon after one with no parasites repeats the same test.
REPEAT_WITHIN = timedelta(days=3)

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


class Smear(NamedTuple):
    sampled_at: datetime
    slide_id: int
    outcome: str


def of_month(site: Site, month: Period) -> Counter[Case]:
    """Count the slides that were first signed in the month, in two queries."""
    slides = Slide.objects.filter(pk__in=summaries.within(site, month).values("slide"))
    histories = defaultdict(list)
    of_patients = Slide.objects.filter(patient__in=slides.values("patient"), result__isnull=False)
    for patient, *smear in of_patients.values_list("patient", SAMPLED_AT, "pk", "result__outcome"):
        histories[patient].append(Smear(*smear))
    rows = slides.values(
        "pk",
        "patient",
        "case",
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
            follow_up=_is_follow_up(
                Smear(row["sampled_at"], row["pk"], row["outcome"]),
                row["case"],
                histories[row["patient"]],
            ),
        )
        for row in rows
    )


def _age_band(born_on: date | None, day: date) -> str:
    if born_on is None:
        return AgeBand.UNKNOWN
    years = relativedelta(day, born_on).years
    return AgeBand.UNDER_5 if years < 5 else AgeBand.FROM_5_TO_14 if years < 15 else AgeBand.FROM_15


def _is_follow_up(smear: Smear, stated: str, history: list[Smear]) -> bool:
    """Go by the request, and by the patient's earlier smears where it does not say "new"."""
    if stated == Slide.Case.NEW:
        return False
    earlier = [(smear.sampled_at - e.sampled_at, e.outcome) for e in history if e[:2] < smear[:2]]
    if any(gap <= FOLLOW_UP_WITHIN and outcome == Outcome.POSITIVE for gap, outcome in earlier):
        return True
    if any(gap <= REPEAT_WITHIN for gap, _outcome in earlier):
        # The repeat that first finds parasites is the case, or it would never be counted.
        return smear.outcome != Outcome.POSITIVE
    return stated == Slide.Case.FOLLOW_UP
