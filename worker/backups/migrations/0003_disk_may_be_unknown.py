from typing import Any

from django.db import migrations, models


def forget(apps: Any, schema_editor: Any) -> None:
    """Earlier releases did not record which disk a backup was on."""
    apps.get_model("backups.Backup").objects.filter(shares_disk=False).update(shares_disk=None)


class Migration(migrations.Migration):
    dependencies = [("backups", "0002_daily_and_requested")]

    operations = [
        migrations.AlterField("backup", "shares_disk", models.BooleanField(null=True)),
        migrations.RunPython(forget, migrations.RunPython.noop),
    ]
