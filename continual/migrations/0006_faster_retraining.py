from typing import Any

import django.core.validators
from django.db import migrations, models


def adopt_defaults(apps: Any, schema_editor: Any) -> None:
    """The row is saved with its defaults on first use. An admin's own choice of either stays."""
    policies = apps.get_model("continual", "NetworkPolicy").objects
    policies.filter(retention=1, learning_rate=1e-4).update(retention=0.1, learning_rate=3e-4)


class Migration(migrations.Migration):
    dependencies = [("continual", "0005_gate_results")]

    operations = [
        migrations.AlterField(
            model_name="networkpolicy",
            name="learning_rate",
            field=models.FloatField(
                default=0.0003,
                validators=[
                    django.core.validators.MinValueValidator(1e-07),
                    django.core.validators.MaxValueValidator(0.01),
                ],
                verbose_name="learning rate",
            ),
        ),
        migrations.AlterField(
            model_name="networkpolicy",
            name="retention",
            field=models.FloatField(
                default=0.1,
                help_text="Keeps what the starter knows, whose data is not here. 0 turns it off.",
                validators=[
                    django.core.validators.MinValueValidator(0),
                    django.core.validators.MaxValueValidator(100),
                ],
                verbose_name="hold on the previous model",
            ),
        ),
        migrations.RunPython(adopt_defaults),
    ]
