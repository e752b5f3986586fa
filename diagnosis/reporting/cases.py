"""A period's results, sorted by all that the ministry's tables and DHIS2 tell apart.

Every detail is taken as it was signed, so a later visit or edit moves no figure.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import BooleanField, ExpressionWrapper, F, TextField, Value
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
    """Count the results that were first signed in the period, in one query."""
    named, found = {band.name: band for band in bands}, Counter[Case]()
    for history in _histories(site, period):
        places = illness.places(test for test, _row in history)
        for (test, row), place in zip(history, places, strict=True):
            if not row.is_in_period:
                continue
            born = row.born_on
            ages = [name for name, band in named.items() if born and band.holds(born, test.day)]
            # A rapid test may also have been signed on a slide of which nothing was read.
            has_no_film = row.thin_only and not (row.thin_outcome or row.photos)
            case = Case(
                outcome="" if row.rapid_test and has_no_film else row.outcome,
                species=row.species,
                gametocytes=row.has_gametocytes,
                urgent=row.urgent,
                thin_only=row.thin_only,
                rapid_positive=RAPID_TESTS.get(row.rapid_test),
                ages=tuple(ages) if born else (age_bands.UNKNOWN,),
                sex=row.sex or "",
                pregnant=row.pregnant == "true",
                follow_up=place.is_follow_up,
            )
            found[case] += 1
    return found


def _histories(site: Site, period: Period) -> Iterator[list[tuple[illness.Test, Any]]]:
    """For each patient with a result in the period, all their signed tests, the oldest first."""
    patients = summaries.within(site, period).values("slide__patient")
    joined: dict[str, Any] = {
        "patient": F("slide__patient"),
        "received_at": F("slide__created_at"),
        "is_in_period": ExpressionWrapper(period.holds("signed_at"), BooleanField()),
        **{name: F(f"slide__result__{name}") for name in ("thin_outcome", "has_gametocytes")},
        **{name: F(f"slide__result__subject__{name}") for name in ("born_on", "sex")},
        **{name: _as_signed(name) for name in ("collected_at", "rapid_test", "pregnant")},
    }
    own = ("slide", "outcome", "case", "species", "urgent", "thin_only", "photos")
    rows = SlideSummary.objects.filter(slide__patient__in=patients).annotate(**joined)
    zone, histories = site.zone, defaultdict(list)
    for row in rows.values_list(*own, *joined, named=True):
        at = datetime.fromisoformat(row.collected_at) if row.collected_at else row.received_at
        histories[row.patient].append((at, row))  # A row sorts by its slide.
    for history in map(sorted, histories.values()):
        yield [
            (illness.Test(at.astimezone(zone).date(), row.outcome, row.case), row)
            for at, row in history
        ]


def _as_signed(key: str) -> NullIf:
    """A detail of the request, as text. Decoding it as JSON would take a third of the time."""
    text = KeyTextTransform(key, "slide__result__snapshot")
    return NullIf(text, Value("null"), output_field=TextField())  # SQLite spells it out.
