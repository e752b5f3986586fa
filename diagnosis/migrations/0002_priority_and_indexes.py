from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def put_imports_last(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """They used to be held back by times in the future."""
    fields = apps.get_model("diagnosis", "Field").objects.using(schema_editor.connection.alias)
    fields.filter(slide__state="imported").exclude(status="done").update(
        priority=1, status_at=models.F("created_at")
    )


class Migration(migrations.Migration):
    dependencies = [("diagnosis", "0001_initial")]

    operations = [
        migrations.RemoveIndex(model_name="field", name="field_waiting"),
        migrations.AddField(
            model_name="field",
            name="priority",
            field=models.PositiveSmallIntegerField(
                choices=[(0, "Patient"), (1, "Import")], db_default=0, default=0
            ),
        ),
        migrations.AddIndex(
            model_name="field",
            index=models.Index(
                fields=["status", "priority", "site", "status_at"], name="field_in_line"
            ),
        ),
        migrations.AddIndex(
            model_name="field",
            index=models.Index(
                fields=["slide"], condition=~models.Q(rejection=""), name="field_rejected"
            ),
        ),
        migrations.AddIndex(
            model_name="field",
            index=models.Index(
                fields=["site"], condition=models.Q(checked_in__isnull=False), name="field_checked"
            ),
        ),
        migrations.RemoveIndex(model_name="slide", name="slide_by_day"),
        migrations.AddIndex(
            model_name="slide",
            index=models.Index(
                fields=["site", "-created_at", "-id", "state", "result", "patient", "code_key"],
                name="slide_by_day",
            ),
        ),
        migrations.AddIndex(
            model_name="patientidentity",
            index=models.Index(
                fields=["site", "-patient", "code_key", "name"], name="identity_search"
            ),
        ),
        migrations.AddIndex(
            model_name="reading",
            index=models.Index(
                fields=["reader"], condition=models.Q(finished_at=None), name="reading_open"
            ),
        ),
        migrations.RemoveIndex(model_name="result", name="result_by_day"),
        migrations.AddIndex(
            model_name="result",
            index=models.Index(
                fields=["site", "signed_at", "status", "slide"], name="result_by_day"
            ),
        ),
        migrations.AddIndex(
            model_name="result",
            index=models.Index(
                fields=["site", "outcome", "urgent", "id"], name="result_by_outcome"
            ),
        ),
        # Last: PostgreSQL cannot index a table whose rows changed earlier in the transaction.
        migrations.RunPython(put_imports_last, migrations.RunPython.noop),
    ]
