import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("diagnosis", "0001_initial"),
        ("labsite", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Explanation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cell", models.PositiveIntegerField()),
                (
                    "method",
                    models.CharField(
                        choices=[
                            ("grad_cam", "Grad-CAM"),
                            ("score_cam", "Score-CAM"),
                            ("integrated_gradients", "Integrated Gradients"),
                            ("shap", "SHAP"),
                        ],
                        max_length=20,
                    ),
                ),
                ("p_infected", models.FloatField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                        ],
                        default="queued",
                        max_length=8,
                    ),
                ),
                ("asked_at", models.DateTimeField(null=True)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("status_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "failure",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("file", "The stored photo could not be read."),
                            ("bundle", "The models that analysed this field could not be loaded."),
                            ("changed", "The models no longer score this cell as they did."),
                            ("error", "Drawing this map ended with an error."),
                            ("killed", "The worker stopped each time it tried this map."),
                        ],
                        max_length=8,
                    ),
                ),
                ("heat", models.BinaryField(default=b"")),
                ("square", models.JSONField(null=True)),
                ("stability", models.FloatField(null=True)),
                ("classifier_score", models.FloatField(null=True)),
                (
                    "analysis",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="diagnosis.analysis",
                    ),
                ),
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
                "indexes": [
                    models.Index(fields=["status", "asked_at"], name="explanation_in_line")
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("analysis", "cell", "method"), name="one_map_a_method"
                    )
                ],
            },
        ),
    ]
