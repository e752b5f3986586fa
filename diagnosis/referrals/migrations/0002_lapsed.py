from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("referrals", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="referral",
            name="state",
            field=models.CharField(
                choices=[
                    ("waiting", "Waiting for an opinion"),
                    ("answered", "Answered"),
                    ("withdrawn", "Taken back"),
                    ("lapsed", "Not answered: this person no longer reviews there"),
                ],
                default="waiting",
                max_length=10,
            ),
        ),
    ]
