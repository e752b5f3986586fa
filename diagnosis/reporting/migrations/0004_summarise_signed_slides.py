from itertools import islice
from typing import Any

from django.db import migrations

BATCH = 1000
MODEL_COUNTS = ("suspects", "confirmed", "dismissed", "missed")


def summarise_signed_slides(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    summary = apps.get_model("exports", "SlideSummary")
    first_results = (
        apps.get_model("diagnosis", "Result")
        .objects.using(database)
        .filter(status="final", slide__result__isnull=False)
        .select_related("slide__result")
    )
    rows = (
        summary(
            site_id=first.site_id,
            slide_id=first.slide_id,
            signed_at=first.signed_at,
            **_figures(first.slide.result),
        )
        for first in first_results.iterator(BATCH)
    )
    while batch := list(islice(rows, BATCH)):
        summary.objects.using(database).bulk_create(batch)


def _figures(result: Any) -> dict[str, Any]:
    snapshot, species = result.snapshot, result.species or ["undetermined"]
    figures = {
        "outcome": result.outcome,
        "urgent": result.urgent,
        "amended": result.status == "amended",
        "manual": snapshot["method"] == "manual",
        "thin_only": not result.thick_outcome,
        "photos": len(snapshot["counted_fields"]) + len(snapshot["rejected_fields"]),
        "rejections": sorted(snapshot["rejected_fields"].values()),
    }
    if result.outcome == "positive":
        figures["species"] = "mixed" if len(species) > 1 else species[0]
    if result.red_cells and not figures["manual"]:
        figures |= {"thin_photos_outcome": result.thin_outcome, "red_cells": result.red_cells}
        figures |= {name: snapshot["model"][name] for name in MODEL_COUNTS}
    return figures


class Migration(migrations.Migration):
    dependencies = [("exports", "0003_slide_summaries")]

    operations = [migrations.RunPython(summarise_signed_slides, migrations.RunPython.noop)]
