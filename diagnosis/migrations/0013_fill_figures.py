"""Store every finding in one form, and move a slide's thick-film entry into its readings.

No signed figure changes. The next migration drops the columns that this one has copied.
"""

from collections.abc import Iterator
from typing import Any

from django.db import migrations
from django.db.models import F

from diagnosis.migrations import _findings
from labsite.db import append_only

BATCH = 500
DIAGNOSTIC = ("first", "second", "third")
NOTHING_COUNTED = {"fields": 0, "white_cells": 0, "asexual": 0, "gametocytes": 0}


def fill(apps: Any, schema_editor: Any) -> None:
    Slide, Reading, Result = (
        apps.get_model("diagnosis", n) for n in ("Slide", "Reading", "Result")
    )
    if not Slide.objects.exists():
        return
    with append_only.lifted_to_erase(Result):
        fill_results(Result)
    upgrade_readings(Reading)
    move_entries(Slide, Reading)
    Slide.objects.filter(results__status="void").update(state="void")
    Slide.objects.filter(
        state__in=["second", "third"], readings__round=F("round"), readings__finding__urgent=True
    ).update(counted_urgent=True)
    Slide.objects.filter(state="open", result__urgent=True).update(counted_urgent=True)
    flag_urgent_tallies(Slide, Reading)


def batches(rows: Any) -> Iterator[list[Any]]:
    last = 0
    while batch := list(rows.filter(pk__gt=last).order_by("pk")[:BATCH]):
        yield batch
        last = batch[-1].pk


def fill_results(Result: Any) -> None:
    for batch in batches(Result.objects.all()):
        for result in batch:
            names = ("outcome", "urgent", "per_ul", "density_from", "inconclusive_because")
            finding = {name: getattr(result, name) for name in names}
            thin = _findings.if_read(_findings.thin_columns(result))
            finding["films"] = {"thin": thin, "thick": result.thick}
            result.figures = _findings.from_0_3(finding, result.snapshot)
        Result.objects.bulk_update(batch, ["figures"])
    # Signed by 0.2.0 or earlier as gametocytes only, and given the thick film's density by 0.3.0.
    Result.objects.filter(thin_outcome="positive", asexual=0, thick_outcome="positive").exclude(
        snapshot__has_key="minimum_fields"
    ).update(reclassified=True)


def upgrade_readings(Reading: Any) -> None:
    for batch in batches(Reading.objects.filter(finding__isnull=False)):
        for reading in batch:
            finding, snapshot = reading.finding, reading.snapshot
            if reading.kind not in DIAGNOSTIC:  # A check was not told of the entry.
                snapshot = snapshot | {"thick_film": ""}
            if "films" not in finding:
                finding = _findings.from_0_2(finding, snapshot, reading.species)
            reading.finding = _findings.from_0_3(finding, snapshot)
        Reading.objects.bulk_update(batch, ["finding"])


def move_entries(Slide: Any, Reading: Any) -> None:
    """Into each reading that can still be signed, or that an amendment would go on from."""
    for batch in batches(Slide.objects.exclude(thick_film="").select_related("result")):
        for slide in batch:
            first = Reading.objects.filter(slide=slide, round=slide.round, kind="first").first()
            if first is None:
                first = Reading.objects.create(
                    site_id=slide.site_id, slide=slide, round=slide.round, kind="first"
                )
            stated = {"stated": slide.thick_film}
            if slide.thick_film_per_ul:
                stated["stated_per_ul"] = slide.thick_film_per_ul
            signed = [slide.result.reading_id] if slide.state == "signed" else []
            for reading in Reading.objects.filter(pk__in=[first.pk, *signed]):
                reading.thick_count = (reading.thick_count or NOTHING_COUNTED) | stated
                reading.save(update_fields=["thick_count"])
                reading.edits.update(reversal=None)  # An undo would drop the entry.


def flag_urgent_tallies(Slide: Any, Reading: Any) -> None:
    """Put the open slides whose count is already urgent at the head of the queue."""
    under_way = Reading.objects.filter(kind="first", slide__state="open", round=F("slide__round"))
    for batch in batches(under_way.select_related("slide__site")):
        urgent = [each.slide_id for each in batch if is_urgent(each, each.slide)]
        Slide.objects.filter(pk__in=urgent).update(counted_urgent=True)


def is_urgent(reading: Any, slide: Any) -> bool:
    thick, thin = NOTHING_COUNTED | (reading.thick_count or {}), reading.manual_count or {}
    # Each count as its film, asexual parasites and reference cells.
    counts = [
        ("thick", thick["asexual"], thick["white_cells"]),
        ("thin", thin.get("asexual", 0), thin.get("red_cells", 0)),
        *counts_in_photos(reading.cached_totals),
    ]
    red_cells, limit = slide.red_cells_per_ul or 5_000_000, slide.site.urgent_percent / 100
    per_ul = {"thick": slide.white_cells_per_ul or 8000, "thin": min(red_cells, 5_000_000)}
    densities = [asexual * per_ul[film] / cells for film, asexual, cells in counts if cells]
    highest = max([thick.get("stated_per_ul") or 0, *densities])
    is_knowlesi = "knowlesi" in reading.species
    return bool(highest >= limit * per_ul["thin"] or (is_knowlesi and highest > 100_000))


def counts_in_photos(cached_totals: Any) -> Iterator[tuple[str, int, int]]:
    """From the totals that 0.3.0 kept for each photo, as rows under the names in their key."""
    names = str(cached_totals.get("key", [""])[-1]).split()
    photos = [dict(zip(names, row, strict=False)) for row in cached_totals.get("fields", [])]
    for film in ("thick", "thin"):
        own = [photo for photo in photos if photo.get("film") == film]
        yield film, sum(p["asexual"] for p in own), sum(p["reference"] for p in own)


class Migration(migrations.Migration):
    dependencies = [("diagnosis", "0012_lifecycle_and_figures")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
