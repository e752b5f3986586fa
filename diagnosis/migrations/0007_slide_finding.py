"""Give results the whole slide's finding. The columns that were signed keep their names."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

OUTCOMES = [
    ("positive", "Parasites seen"),
    ("none_seen", "No parasites seen"),
    ("inconclusive", "Inconclusive"),
]
THIN_FILM: dict[str, models.Field] = {
    "outcome": models.CharField(max_length=12, choices=OUTCOMES, db_column="outcome"),
    "urgent": models.BooleanField(db_column="urgent"),
    "per_ul": models.PositiveIntegerField(null=True, db_column="per_ul"),
    "per_ul_low": models.PositiveIntegerField(null=True, db_column="per_ul_low"),
    "per_ul_high": models.PositiveIntegerField(null=True, db_column="per_ul_high"),
    "inconclusive_because": models.CharField(
        max_length=24, blank=True, db_column="inconclusive_because"
    ),
}


class Migration(migrations.Migration):
    dependencies = [
        ("diagnosis", "0006_site_adapters"),
        ("labsite", "0002_settings_clinician_scope"),
    ]

    operations = [
        migrations.RemoveIndex("result", "result_by_outcome"),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                operation
                for name, field in THIN_FILM.items()
                for operation in (
                    migrations.RemoveField("result", name),
                    migrations.AddField("result", f"thin_{name}", field),
                )
            ]
        ),
        migrations.AddField(
            "result",
            "outcome",
            models.CharField(
                max_length=12, choices=OUTCOMES, db_column="slide_outcome", default=""
            ),
            preserve_default=False,
        ),
        migrations.AddField(
            "result",
            "urgent",
            models.BooleanField(db_column="slide_urgent", default=False),
            preserve_default=False,
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "call_reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("urgent", "Urgent result"),
                            ("reversed", "The result has changed"),
                            ("void", "The result is void"),
                        ],
                        max_length=10,
                    ),
                ),
                ("told_at", models.DateTimeField(null=True)),
                ("delivered_at", models.DateTimeField(null=True)),
                ("closed", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="ResultSubject",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("patient_code", models.CharField(max_length=64)),
                ("slide_code", models.CharField(max_length=64)),
                ("name", models.CharField(blank=True, max_length=200)),
                (
                    "sex",
                    models.CharField(
                        blank=True,
                        choices=[("female", "Female"), ("male", "Male"), ("other", "Other")],
                        max_length=6,
                    ),
                ),
                ("born_on", models.DateField(null=True)),
                ("born_on_is_estimate", models.BooleanField(default=False)),
                (
                    "age_unit",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("years", "Years"),
                            ("months", "Months"),
                            ("weeks", "Weeks"),
                            ("days", "Days"),
                        ],
                        max_length=6,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="result",
            name="comment",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="diagnosis.note",
            ),
        ),
        migrations.AddField(
            model_name="result",
            name="density_from",
            field=models.CharField(blank=True, db_default="", max_length=8),
        ),
        migrations.AddField(
            model_name="result",
            name="has_gametocytes",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="result",
            name="inconclusive_because",
            field=models.CharField(
                blank=True, db_column="slide_inconclusive_because", max_length=24
            ),
        ),
        migrations.AddField(
            model_name="result",
            name="per_ul",
            field=models.PositiveBigIntegerField(db_column="slide_per_ul", null=True),
        ),
        migrations.AddField(
            model_name="result",
            name="printed",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="result",
            name="reclassified",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="result",
            name="reverses",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="diagnosis.result",
            ),
        ),
        migrations.AddField(
            model_name="result",
            name="thick",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="result",
            name="thick_outcome",
            field=models.CharField(
                blank=True,
                choices=[
                    ("positive", "Parasites seen"),
                    ("none_seen", "No parasites seen"),
                    ("inconclusive", "Inconclusive"),
                ],
                db_default="",
                max_length=12,
            ),
        ),
        migrations.AlterField(
            model_name="result",
            name="status",
            field=models.CharField(
                choices=[
                    ("preliminary", "Preliminary"),
                    ("final", "Final"),
                    ("amended", "Amended"),
                    ("void", "Void"),
                ],
                max_length=12,
            ),
        ),
        migrations.AddIndex(
            model_name="result",
            index=models.Index(
                fields=["site", "outcome", "urgent", "id"], name="result_by_outcome"
            ),
        ),
        migrations.AddIndex(
            model_name="result",
            index=models.Index(
                condition=models.Q(("reclassified", True)),
                fields=["site"],
                name="result_reclassified",
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="delivered_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="result",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="delivery",
                to="diagnosis.result",
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="site",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="labsite.site"
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="told",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="diagnosis.note",
            ),
        ),
        migrations.AddField(
            model_name="resultsubject",
            name="identity",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="diagnosis.patientidentity",
            ),
        ),
        migrations.AddField(
            model_name="resultsubject",
            name="result",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="subject",
                to="diagnosis.result",
            ),
        ),
        migrations.AddField(
            model_name="resultsubject",
            name="site",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="labsite.site"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(
                    ("closed", False),
                    ("told_at", None),
                    models.Q(("call_reason", ""), _negated=True),
                ),
                fields=["site"],
                name="delivery_to_call",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("closed", False), ("delivered_at", None)),
                fields=["site"],
                name="delivery_to_deliver",
            ),
        ),
    ]
