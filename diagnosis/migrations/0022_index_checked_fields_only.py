import django.db.models.deletion
from django.db import migrations, models

WHOLE_INDEX = "diagnosis_field_checked_in_id_b8f543e0"


class Migration(migrations.Migration):
    dependencies = [("diagnosis", "0021_dropped_frames")]

    operations = [
        # By name, since on SQLite AlterField would copy the whole table.
        migrations.RunSQL(
            f"DROP INDEX IF EXISTS {WHOLE_INDEX}",
            f"CREATE INDEX {WHOLE_INDEX} ON diagnosis_field (checked_in_id)",
            state_operations=[
                migrations.AlterField(
                    model_name="field",
                    name="checked_in",
                    field=models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="diagnosis.reading",
                    ),
                )
            ],
        ),
        migrations.AddIndex(
            model_name="field",
            index=models.Index(
                condition=models.Q(("checked_in__isnull", False)),
                fields=["checked_in"],
                name="field_checked_in",
            ),
        ),
    ]
