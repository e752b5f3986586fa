"""Keeping a `SlideSummary` for each signed slide, and adding a period's summaries up."""

from collections import Counter
from datetime import date
from typing import Any, NamedTuple

from django.db.models import Count, Q, QuerySet, Sum

from diagnosis.films import THICK
from diagnosis.models import Outcome, Result, Species
from diagnosis.reporting.models import SlideSummary
from diagnosis.reporting.period import Period
from labsite.models import Site

MIXED = "mixed"
MODEL_COUNTS = ("suspects", "confirmed", "dismissed", "missed")
THIN_COUNTS = ("red_cells", *MODEL_COUNTS)
THICK_COUNTS = tuple(f"thick_{name}" for name in ("fields", *MODEL_COUNTS))


class SlideGroup(NamedTuple):
    """The slides of one step whose summaries are alike."""

    step: date
    outcome: str
    species: str
    thin_photos_outcome: str
    # The number of `slides`, of those that each flag holds for, and the sum of each count.
    sums: Counter[str]


def follow_result(instance: Result, raw: bool, **kwargs: Any) -> None:
    """Write a slide's summary whenever a version of its result is stored."""
    of_slide = SlideSummary.objects.filter(slide_id=instance.slide_id)
    if raw or instance.status == Result.Status.PRELIMINARY:
        return
    if instance.status == Result.Status.VOID:
        of_slide.delete()
    elif not of_slide.update(**summarise(instance)):
        SlideSummary.objects.create(
            site_id=instance.site_id,
            slide_id=instance.slide_id,
            signed_at=instance.signed_at,
            **summarise(instance),
        )


def summarise(result: Result) -> dict[str, Any]:
    snapshot = result.snapshot
    manual = snapshot["method"] == "manual"
    has_thin_photos = not manual and result.red_cells > 0
    thin = {"red_cells": result.red_cells, **snapshot["model"]} if has_thin_photos else {}
    of_thick = snapshot.get("model_by_film", {}).get(THICK.name, {})
    thick = {f"thick_{name}": n for name, n in of_thick.items()}
    return {
        "outcome": result.outcome,
        "species": species_of(result.outcome, result.species),
        "urgent": result.urgent,
        "amended": result.status == Result.Status.AMENDED,
        "manual": manual,
        "thin_only": not result.thick_outcome,
        "photos": len(snapshot["counted_fields"]) + len(snapshot["rejected_fields"]),
        "rejections": sorted(snapshot["rejected_fields"].values()),
        "thin_photos_outcome": result.thin_outcome if has_thin_photos else "",
        **{name: (thin | thick).get(name, 0) for name in (*THIN_COUNTS, *THICK_COUNTS)},
    }


def species_of(outcome: str, species: list[str]) -> str:
    """The one heading under which a slide's species is counted."""
    if outcome != Outcome.POSITIVE:
        return ""
    return MIXED if len(species) > 1 else species[0] if species else Species.UNDETERMINED.value


def within(site: Site, period: Period) -> QuerySet[SlideSummary]:
    """The slides first signed in a period. A voided slide has no summary, and counts nowhere."""
    return SlideSummary.objects.filter(period.holds("signed_at"), site=site)


def grouped(site: Site, period: Period) -> list[SlideGroup]:
    matches = {
        "slides": None,
        "suspected": Q(suspects__gt=0),
        "thick_slides": Q(thick_fields__gt=0),
        **{flag: Q(**{flag: True}) for flag in ("urgent", "amended", "manual", "thin_only")},
    }
    sums = {name: Count("slide", filter=match) for name, match in matches.items()} | {
        name: Sum(name) for name in ("photos", *THIN_COUNTS, *THICK_COUNTS)
    }
    keys = (period.step_of("signed_at"), "outcome", "species", "thin_photos_outcome")
    rows = within(site, period).values_list(*keys).annotate(**{f"n_{n}": sums[n] for n in sums})
    return [
        SlideGroup(step, outcome, species, thin, Counter(dict(zip(sums, values, strict=True))))
        for step, outcome, species, thin, *values in rows
    ]


def total(groups: list[SlideGroup], thin_photos_outcome: str | None = None) -> Counter[str]:
    """Add up all the groups, or those whose thin-film photos had one outcome."""
    chosen = (each for each in groups if thin_photos_outcome in (None, each.thin_photos_outcome))
    return sum((each.sums for each in chosen), Counter())
