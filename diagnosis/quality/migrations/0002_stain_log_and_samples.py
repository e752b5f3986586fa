from decimal import Decimal
from typing import Any

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


def exclude_earlier_attempts(apps: Any, schema_editor: Any) -> None:
    """Until now practice showed the model's suggestions, so its marks say nothing of a level."""
    attempts = apps.get_model("quality", "Attempt").objects.using(schema_editor.connection.alias)
    attempts.update(exclusion="suggestions")


class Migration(migrations.Migration):
    dependencies = [
        ("labsite", "0002_settings_clinician_scope"),
        ("quality", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="exclusion",
            field=models.CharField(
                blank=True,
                choices=[
                    ("repeat", "You had read this slide before"),
                    ("suggestions", "The model’s suggestions were shown"),
                    ("replaced", "The slide’s result no longer stands"),
                ],
                max_length=12,
            ),
        ),
        migrations.CreateModel(
            name="MonthlySample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("month", models.DateField()),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="labsite.site",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="crosscheck",
            name="sample",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="checks",
                to="quality.monthlysample",
            ),
        ),
        migrations.CreateModel(
            name="StainCheck",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField(verbose_name="day")),
                ("lot", models.CharField(max_length=40, verbose_name="stain lot")),
                (
                    "buffer_ph",
                    models.DecimalField(
                        decimal_places=2,
                        max_digits=4,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("4")),
                            django.core.validators.MaxValueValidator(Decimal("10")),
                        ],
                        verbose_name="buffer pH",
                    ),
                ),
                (
                    "control",
                    models.CharField(
                        choices=[
                            ("good", "Well stained"),
                            ("poor", "Poorly stained"),
                            ("not_done", "No control slide"),
                        ],
                        max_length=8,
                        verbose_name="control slide",
                    ),
                ),
                (
                    "action",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("new_buffer", "Corrected or replaced the buffer"),
                            ("new_stain", "Made fresh stain"),
                            ("filtered", "Filtered the stain"),
                            ("new_lot", "Changed to another lot"),
                            ("time_changed", "Changed the staining time"),
                            ("reported", "Told the supervisor"),
                        ],
                        max_length=12,
                        verbose_name="action taken",
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="labsite.site",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="monthlysample",
            constraint=models.UniqueConstraint(fields=("site", "month"), name="one_sample_a_month"),
        ),
        migrations.AddIndex(
            model_name="staincheck",
            index=models.Index(fields=["site", "day"], name="stain_check_by_day"),
        ),
        migrations.RunPython(exclude_earlier_attempts, migrations.RunPython.noop),
    ]
