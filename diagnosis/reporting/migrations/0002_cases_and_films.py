from typing import Any

from django.db import migrations, models


def keep_counting_every_slide(apps: Any, schema_editor: Any) -> None:
    """Rows that an admin mapped earlier were promised to count follow-ups too."""
    rows = apps.get_model("exports", "Dhis2Element").objects.using(schema_editor.connection.alias)
    rows.update(cases="all")


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="dhis2element",
            name="cases",
            field=models.CharField(
                blank=True,
                choices=[
                    ("", "New cases"),
                    ("follow_up", "Follow-ups"),
                    ("all", "New cases and follow-ups"),
                ],
                max_length=12,
                verbose_name="cases",
            ),
        ),
        migrations.AddField(
            model_name="dhis2element",
            name="films",
            field=models.CharField(
                blank=True,
                choices=[
                    ("", "Any film"),
                    ("thick", "With a thick film"),
                    ("thin_only", "Thin film only"),
                ],
                max_length=12,
                verbose_name="films",
            ),
        ),
        migrations.AlterField(
            model_name="dhis2element",
            name="figure",
            field=models.CharField(
                choices=[
                    ("examined", "Slides examined"),
                    ("positive", "Positive"),
                    ("none_seen", "No parasites seen"),
                    ("inconclusive", "Inconclusive"),
                    ("falciparum", "P. falciparum alone"),
                    ("vivax", "P. vivax alone"),
                    ("ovale", "P. ovale alone"),
                    ("malariae", "P. malariae alone"),
                    ("knowlesi", "P. knowlesi alone"),
                    ("mixed", "Mixed infection"),
                    ("undetermined", "Species not determined"),
                    ("gametocytes", "Gametocytes seen"),
                    ("urgent", "Urgent"),
                    ("rapid_tested", "Rapid tests done"),
                    ("rapid_positive", "Rapid tests positive"),
                ],
                max_length=16,
                verbose_name="figure",
            ),
        ),
        migrations.AlterField(
            model_name="dhis2element",
            name="sex",
            field=models.CharField(
                blank=True,
                choices=[
                    ("female", "Female"),
                    ("male", "Male"),
                    ("other", "Other"),
                    ("pregnant", "Pregnant"),
                ],
                max_length=8,
                verbose_name="sex",
            ),
        ),
        migrations.RunPython(keep_counting_every_slide, migrations.RunPython.noop),
    ]
