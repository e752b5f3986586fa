import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("diagnosis", "0014_drop_thin_columns"),
    ]

    operations = [
        migrations.CreateModel(
            name="PhotoLandmarks",
            fields=[
                (
                    "field",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="landmarks",
                        serialize=False,
                        to="diagnosis.field",
                    ),
                ),
                ("data", models.BinaryField()),
            ],
        ),
        migrations.RemoveField(
            model_name="analysis",
            name="cautions",
        ),
        migrations.CreateModel(
            name="Footprint",
            fields=[
                (
                    "field",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="footprint",
                        serialize=False,
                        to="diagnosis.field",
                    ),
                ),
                ("outline", models.JSONField(null=True)),
                ("shared", models.BinaryField(default=b"")),
                ("shared_reference", models.PositiveIntegerField(default=0)),
                ("shared_suspects", models.PositiveIntegerField(default=0)),
                ("shared_doubtful", models.PositiveIntegerField(default=0)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("outline__isnull", True)),
                        fields=["field"],
                        name="footprint_unmatched",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Overlap",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("matrix", models.BinaryField()),
                ("shared", models.BinaryField()),
                (
                    "other",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="diagnosis.footprint",
                    ),
                ),
                (
                    "photo",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="diagnosis.footprint",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("photo", "other"), name="overlap_once")
                ],
            },
        ),
    ]
