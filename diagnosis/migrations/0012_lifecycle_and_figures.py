from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("diagnosis", "0011_one_live_record"),
    ]

    operations = [
        migrations.AddField(
            model_name="result",
            name="figures",
            field=models.JSONField(default=dict),
            preserve_default=False,
        ),
        migrations.AddField(
            model_name="slide",
            name="counted_urgent",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="call_reason",
            field=models.CharField(
                blank=True,
                choices=[
                    ("urgent", "Urgent result"),
                    ("reversed", "The result has changed"),
                    ("void", "The result is void"),
                    ("not_urgent", "No longer urgent"),
                    ("species", "The species has changed"),
                    ("persisting", "Still positive on day 3 or later"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="result",
            name="thin_outcome",
            field=models.CharField(
                blank=True,
                choices=[
                    ("positive", "Parasites seen"),
                    ("none_seen", "No parasites seen"),
                    ("inconclusive", "Inconclusive"),
                ],
                db_column="outcome",
                max_length=12,
            ),
        ),
        migrations.AlterField(
            model_name="slide",
            name="state",
            field=models.CharField(
                choices=[
                    ("open", "To review"),
                    ("second", "Awaits a second reader"),
                    ("third", "Awaits a third reader"),
                    ("signed", "Signed"),
                    ("withdrawn", "Withdrawn"),
                    ("void", "Void"),
                    ("imported", "Imported"),
                ],
                default="open",
                max_length=10,
            ),
        ),
    ]
