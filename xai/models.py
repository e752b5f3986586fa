from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis.models import Analysis
from labsite.access import SiteScoped
from labsite.extras import NEEDS_LEARN
from xai.attribution.methods import METHODS


class Explanation(SiteScoped):
    """One method's map of one cell. Until it is done, it is also the job of drawing it."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    class Failure(models.TextChoices):
        FILE = "file", _("The stored photo could not be read.")
        BUNDLE = "bundle", _("The models that analysed this field could not be loaded.")
        CHANGED = "changed", _("The models no longer score this cell as they did.")
        NO_EXTRA = "no_extra", NEEDS_LEARN
        ERROR = "error", _("Drawing this map ended with an error.")
        KILLED = "killed", _("The worker stopped each time it tried this map.")

    analysis = models.ForeignKey(Analysis, models.CASCADE, related_name="+", db_index=False)
    # Its place in `analysis.cells`.
    cell = models.PositiveIntegerField()
    method = models.CharField(max_length=20, choices=METHODS)
    # The cell's, by which a slide's suspects are ranked.
    p_infected = models.FloatField()

    status = models.CharField(max_length=8, choices=Status, default=Status.QUEUED)
    # When a person last asked for it. Empty for a map that is drawn ahead of them.
    asked_at = models.DateTimeField(null=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    claim = models.UUIDField(null=True)
    status_at = models.DateTimeField(default=timezone.now)
    failure = models.CharField(max_length=8, choices=Failure, blank=True)

    # A grey PNG, and the part of the photo that it lies over: x0, y0, x1, y1.
    heat = models.BinaryField(default=b"")
    square = models.JSONField(null=True)
    stability = models.FloatField(null=True)
    # The chance of infection that the explained classifier gave.
    classifier_score = models.FloatField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["analysis", "cell", "method"], name="one_map_a_method")
        ]
        indexes = [models.Index(fields=["status", "asked_at"], name="explanation_in_line")]

    def __str__(self) -> str:
        return f"Explanation {self.pk}"
