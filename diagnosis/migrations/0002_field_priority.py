from django.db import migrations, models


def put_imports_last(apps, schema_editor):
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
        migrations.RunPython(put_imports_last, migrations.RunPython.noop),
    ]
