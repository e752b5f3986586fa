from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("diagnosis", "0018_rapid_tests_alone"),
    ]

    operations = [
        migrations.AddField(
            model_name="label",
            name="weight",
            field=models.FloatField(db_default=1, default=1),
        ),
    ]
