"""Has the worker match the photos of slides that are not signed yet. Signed ones stay as they are."""

from typing import Any

from django.db import migrations


def mark_unmatched(apps: Any, schema_editor: Any) -> None:
    alias, footprint = schema_editor.connection.alias, apps.get_model("diagnosis", "Footprint")
    analyses = apps.get_model("diagnosis", "Analysis").objects.using(alias)
    queued = analyses.filter(field__slide__state__in=["open", "second", "third"])
    footprint.objects.using(alias).bulk_create(
        footprint(field_id=pk) for pk in queued.values_list("field", flat=True)
    )


class Migration(migrations.Migration):
    dependencies = [("diagnosis", "0015_overlaps")]

    operations = [migrations.RunPython(mark_unmatched, migrations.RunPython.noop)]
