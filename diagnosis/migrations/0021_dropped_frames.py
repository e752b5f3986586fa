from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("diagnosis", "0020_white_cell_width"),
    ]

    operations = [
        migrations.AddField(
            model_name="field",
            name="replaces",
            field=models.PositiveBigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="slide",
            name="frames_dropped",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
    ]
