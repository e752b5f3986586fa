import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("diagnosis", "0008_fill_slide_finding"),
        ("exports", "0002_cases_and_films"),
        ("labsite", "0005_takes_referrals"),
    ]

    operations = [
        migrations.CreateModel(
            name="SlideSummary",
            fields=[
                (
                    "slide",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="diagnosis.slide",
                    ),
                ),
                ("signed_at", models.DateTimeField()),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("positive", "Parasites seen"),
                            ("none_seen", "No parasites seen"),
                            ("inconclusive", "Inconclusive"),
                        ],
                        max_length=12,
                    ),
                ),
                ("species", models.CharField(blank=True, max_length=12)),
                ("urgent", models.BooleanField()),
                ("amended", models.BooleanField()),
                ("manual", models.BooleanField()),
                ("thin_only", models.BooleanField()),
                ("photos", models.PositiveIntegerField()),
                ("rejections", models.JSONField(default=list)),
                (
                    "thin_photos_outcome",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("positive", "Parasites seen"),
                            ("none_seen", "No parasites seen"),
                            ("inconclusive", "Inconclusive"),
                        ],
                        max_length=12,
                    ),
                ),
                ("red_cells", models.PositiveIntegerField(default=0)),
                ("suspects", models.PositiveIntegerField(default=0)),
                ("confirmed", models.PositiveIntegerField(default=0)),
                ("dismissed", models.PositiveIntegerField(default=0)),
                ("missed", models.PositiveIntegerField(default=0)),
                ("thick_fields", models.PositiveIntegerField(default=0)),
                ("thick_suspects", models.PositiveIntegerField(default=0)),
                ("thick_confirmed", models.PositiveIntegerField(default=0)),
                ("thick_dismissed", models.PositiveIntegerField(default=0)),
                ("thick_missed", models.PositiveIntegerField(default=0)),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="labsite.site",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["site", "signed_at"], name="summary_by_day")],
            },
        ),
    ]
