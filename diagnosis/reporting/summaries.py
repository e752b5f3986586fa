"""Keeping a `SlideSummary` for each signed slide, and adding a period's summaries up."""

from collections import Counter
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.db.models import Aggregate, Count, Q, QuerySet, Sum

from diagnosis.models import Outcome, Result, Species
from diagnosis.reporting.models import SlideSummary
from diagnosis.reporting.period import Period
from labsite.models import Site

MIXED = "mixed"


class SlideGroup(NamedTuple):
    """The slides of one step whose summaries are alike."""

    step: date
    outcome: str
    species: str
    # The number of `slides`, of those that each flag holds for, and the sum of each count.
    sums: Counter[str]


def follow_result(result: Result, **kwargs: Any) -> None:
    """Keep a slide's summary in step with the result that stands."""
    of_slide = SlideSummary.objects.filter(slide_id=result.slide_id)
    if result.status == Result.Status.VOID:
        of_slide.delete()
    elif not of_slide.update(**summarise(result)):
        waited = result.signed_at - result.slide.created_at
        SlideSummary.objects.create(
            site_id=result.site_id,
            slide_id=result.slide_id,
            signed_at=result.signed_at,
            minutes=None if result.is_from_paper else waited / timedelta(minutes=1),
            **summarise(result),
        )


def summarise(result: Result) -> dict[str, Any]:
    snapshot = result.snapshot
    return {
        "outcome": result.outcome,
        "case": result.slide.case,
        "species": species_of(result.outcome, result.species),
        "urgent": result.urgent,
        "amended": result.status == Result.Status.AMENDED,
        "manual": snapshot["method"] == "manual",
        "thin_only": not result.thick_outcome,
        "photos": len(snapshot["counted_fields"]) + len(snapshot["rejected_fields"]),
        "rejections": sorted(snapshot["rejected_fields"].values()),
    }


def species_of(outcome: str, species: list[str]) -> str:
    """The one heading under which a slide's species is counted."""
    if outcome != Outcome.POSITIVE:
        return ""
    return MIXED if len(species) > 1 else species[0] if species else Species.UNDETERMINED.value


def within(site: Site, period: Period) -> QuerySet[SlideSummary]:
    """The results first signed in a period. A voided slide has no summary, and counts nowhere."""
    return SlideSummary.objects.filter(period.holds("signed_at"), site=site)


def of_slides() -> QuerySet[SlideSummary]:
    """Without the rapid tests that were reported alone."""
    # Naming every species lets the database go straight to a period in `summary_by_group`.
    species = ["", MIXED, *Species.values]
    return SlideSummary.objects.filter(outcome__in=Outcome.values, species__in=species)


def timed() -> QuerySet[SlideSummary]:
    """The slides that have a turnaround time."""
    return of_slides().filter(minutes__isnull=False)


def grouped(site: Site, period: Period) -> list[SlideGroup]:
    flags = ("urgent", "amended", "manual", "thin_only")
    sums: dict[str, Aggregate] = {
        "slides": Count("*"),
        "photos": Sum("photos"),
        **{flag: Count("site", filter=Q(**{flag: True})) for flag in flags},
    }
    groups: QuerySet[SlideSummary, Any] = of_slides().values_list("outcome", "species")
    groups = groups.filter(site=site).annotate(**{f"n_{name}": sums[name] for name in sums})
    return [
        SlideGroup(key, outcome, species, Counter(dict(zip(sums, values, strict=True))))
        for key, step in period.steps().items()
        for outcome, species, *values in groups.filter(step.holds("signed_at"))
    ]


def total(groups: list[SlideGroup]) -> Counter[str]:
    return sum((each.sums for each in groups), Counter())
