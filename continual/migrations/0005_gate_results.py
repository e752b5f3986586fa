from typing import Any

from django.db import migrations, models


def name_outcomes(apps: Any, schema_editor: Any) -> None:
    def renamed(result: dict[str, Any]) -> dict[str, Any]:
        return {"outcome" if key == "finding" else key: value for key, value in result.items()}

    runs = apps.get_model("continual", "Run").objects
    for pk, results in list(runs.values_list("pk", "gate_results")):
        runs.filter(pk=pk).update(gate_results=[renamed(each) for each in results])
    # The worker judges again whatever waits.
    apps.get_model("continual", "SiteStatus").objects.update(trial={})


class Migration(migrations.Migration):
    dependencies = [("continual", "0004_trials")]

    operations = [
        migrations.RenameField("run", "findings", "gate_results"),
        migrations.RenameField("run", "recalled_fields", "replayed_fields"),
        migrations.AlterField("sitestatus", "outcome", models.CharField(max_length=10)),
        migrations.RunPython(name_outcomes),
    ]
