"""A period's results, sorted by all that the ministry's tables and DHIS2 tell apart.

Every detail is taken as it was signed, so a later visit or edit moves no figure.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from django.db.models import F, QuerySet, TextField, Value
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import NullIf

from diagnosis.models import Slide
from diagnosis.patients import illness
from diagnosis.reporting import summaries
from diagnosis.reporting.models import SlideSummary
from diagnosis.reporting.period import Period
from labsite import age_bands
from labsite.models import Site

RAPID_TESTS = {**dict.fromkeys(Slide.REACTIVE, True), Slide.RapidTest.NOT_REACTIVE: False}


class Case(NamedTuple):
    """One request, by its standing result."""

    # Of the slide, or "" if no film was read.
    outcome: str
    # One species, "mixed", or "" unless the slide is positive.
    species: str
    gametocytes: bool
    urgent: bool
    thin_only: bool
    # None if there was no valid rapid test.
    rapid_positive: bool | None
    # The names of the bands that hold the patient's age, or "unknown" alone.
    ages: tuple[str, ...]
    sex: str
    pregnant: bool
    follow_up: bool


def count(site: Site, period: Period, bands: Collection[age_bands.Band]) -> Counter[Case]:
    """Count the results that were first signed in the period, in two queries."""
    signed = summaries.within(site, period)
    tests = _tests(site, signed)
    rows = signed.values(
        *("slide", "outcome", "species", "urgent", "thin_only", "photos"),
        thin_outcome=F("slide__result__thin_outcome"),
        rapid_test=_as_signed("rapid_test"),
        pregnant=_as_signed("pregnant"),
        born_on=F("slide__result__subject__born_on"),
        sex=F("slide__result__subject__sex"),
        has_gametocytes=F("slide__result__has_gametocytes"),
    )
    named, found = {band.name: band for band in bands}, Counter[Case]()
    for row in rows:
        if row["slide"] not in tests:
            continue  # Signed between the two queries.
        (test, place), born_on = tests[row["slide"]], row["born_on"]
        ages = [name for name, band in named.items() if born_on and band.holds(born_on, test.day)]
        # A rapid test may also have been signed on a slide of which nothing was read.
        has_no_film = row["thin_only"] and not (row["thin_outcome"] or row["photos"])
        case = Case(
            outcome="" if row["rapid_test"] and has_no_film else row["outcome"],
            species=row["species"],
            gametocytes=row["has_gametocytes"],
            urgent=row["urgent"],
            thin_only=row["thin_only"],
            rapid_positive=RAPID_TESTS.get(row["rapid_test"]),
            ages=tuple(ages) if born_on else (age_bands.UNKNOWN,),
            sex=row["sex"] or "",
            pregnant=row["pregnant"] == "true",
            follow_up=place.is_follow_up,
        )
        found[case] += 1
    return found


def _as_signed(key: str) -> NullIf:
    """A detail of the request, as text. Decoding it as JSON would take a third of the time."""
    text = KeyTextTransform(key, "slide__result__snapshot")
    return NullIf(text, Value("null"), output_field=TextField())  # SQLite spells it out.


def _tests(
    site: Site, signed: QuerySet[SlideSummary]
) -> dict[int, tuple[illness.Test, illness.Place]]:
    """All the signed tests of these results' patients, by slide, each with its place."""
    rows = SlideSummary.objects.filter(slide__patient__in=signed.values("slide__patient")).values(
        *("slide", "outcome", "case"),
        patient=F("slide__patient"),
        received_at=F("slide__created_at"),
        collected_at=_as_signed("collected_at"),
    )
    zone, histories = site.zone, defaultdict(list)
    for row in rows:
        collected = row["collected_at"]
        at = datetime.fromisoformat(collected) if collected else row["received_at"]
        test = illness.Test(at.astimezone(zone).date(), row["outcome"], row["case"])
        histories[row["patient"]].append((at, row["slide"], test))
    found = {}
    for history in map(sorted, histories.values()):
        places = illness.places(test for _at, _slide, test in history)
        for (_at, slide, test), place in zip(history, places, strict=True):
            found[slide] = test, place
    return found
