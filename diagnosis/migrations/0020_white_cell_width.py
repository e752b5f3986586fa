from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("diagnosis", "0019_label_weight"),
    ]

    operations = [
        migrations.AddField(
            model_name="analysis",
            name="white_cell_width",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
    ]
