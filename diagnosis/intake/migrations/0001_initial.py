import uuid

import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            name="Batch",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("touched_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("abandoned", models.BooleanField(default=False)),
            ],
        ),
    ]
