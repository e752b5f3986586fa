from datetime import timedelta
from typing import Any

from django.db import migrations, models

BATCH = 5000


def copy_minutes(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection
    summaries = apps.get_model("exports", "SlideSummary").objects.using(database.alias)
    timed = summaries.filter(from_paper=False).order_by("pk")
    rows, last = timed.values_list("pk", "slide__created_at", "signed_at"), 0
    with database.cursor() as cursor:
        while batch := list(rows.filter(pk__gt=last)[:BATCH]):
            cursor.executemany(
                "UPDATE exports_slidesummary SET minutes = %s WHERE slide_id = %s",
                [((end - start) / timedelta(minutes=1), pk) for pk, start, end in batch],
            )
            last = batch[-1][0]
    database.check_constraints(["exports_slidesummary"])  # Or PostgreSQL would not alter it.


class Migration(migrations.Migration):
    dependencies = [("exports", "0007_signed_case_and_paper")]

    operations = [
        migrations.AddField(
            model_name="slidesummary", name="minutes", field=models.FloatField(null=True)
        ),
        migrations.RunPython(copy_minutes, migrations.RunPython.noop),
        migrations.RemoveField(model_name="slidesummary", name="from_paper"),
        migrations.AddIndex(
            model_name="slidesummary",
            index=models.Index(
                fields=[
                    *("site", "outcome", "species", "signed_at", "urgent", "amended"),
                    *("manual", "thin_only", "photos", "minutes"),
                ],
                name="summary_by_group",
            ),
        ),
        migrations.AddIndex(
            model_name="slidesummary",
            index=models.Index(
                condition=models.Q(("rejections", []), _negated=True),
                fields=["site", "signed_at"],
                name="summary_with_rejections",
            ),
        ),
    ]
