"""The slides that were first signed in a period, summed up by the result that stands today."""

from datetime import date
from typing import NamedTuple

from django.db.models import Count, F, IntegerField, Q, QuerySet, Sum
from django.db.models.fields.json import KeyTextTransform, KeyTransform
from django.db.models.functions import Cast
from django.db.models.lookups import GreaterThan

from diagnosis.models import Result
from diagnosis.reporting.period import Period
from labsite.models import Site

STANDING = "slide__result"


class SlideGroup(NamedTuple):
    """Slides of one step whose results are of one kind."""

    step: date
    outcome: str
    urgent: bool
    status: str
    species: list[str]
    thick_outcome: str
    method: str
    has_cells: bool
    # Their sums, from here on. The last four are those of a `results.snapshot.ModelAgreement`.
    slides: int
    suspected_slides: int
    fields: int
    red_cells: int
    suspects: int
    confirmed: int
    dismissed: int
    missed: int


def first_results() -> QuerySet[Result]:
    """One result for each signed slide: the final one, however often it was amended since.

    A voided slide has no standing result, and so counts nowhere.
    """
    return Result.objects.filter(status=Result.Status.FINAL, slide__result__isnull=False)


def within(site: Site, period: Period) -> QuerySet[Result]:
    # Naming the slide's site too keeps a long period from reading every site's slides.
    return first_results().filter(period.holds("signed_at"), site=site, slide__site=site)


def grouped(site: Site, period: Period) -> list[SlideGroup]:
    """Sum up a period's slides in one query: reading them is most of what a report costs."""
    snapshot = f"{STANDING}__snapshot"
    model = KeyTransform("model", snapshot)
    groups = within(site, period).values_list(
        period.step_of("signed_at"),
        *(
            f"{STANDING}__{name}"
            for name in ("outcome", "urgent", "status", "species", "thick_outcome")
        ),
        KeyTextTransform("method", snapshot),
        GreaterThan(F(f"{STANDING}__red_cells"), 0),
    )
    sums = groups.annotate(
        n_slides=Count("*"),
        n_suspected=Count("slide", filter=Q(**{f"{snapshot}__model__suspects__gt": 0})),
        n_fields=Sum("slide__fields_total"),
        n_red_cells=Sum(f"{STANDING}__red_cells"),
        **{
            f"n_{name}": Sum(Cast(KeyTextTransform(name, model), IntegerField()))
            for name in ("suspects", "confirmed", "dismissed", "missed")
        },
    )
    return [SlideGroup(*row) for row in sums]
