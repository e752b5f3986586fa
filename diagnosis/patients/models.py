from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis.models import Patient, Slide
from labsite.access import SiteScoped
from labsite.models import User


class Dismissal(SiteScoped):
    """Someone decided that the repeat or follow-up of a smear will not be taken."""

    class Reason(models.TextChoices):
        NOT_WANTED = "not_wanted", _("The clinician does not want it")
        UNREACHABLE = "unreachable", _("The patient cannot be reached")
        ELSEWHERE = "elsewhere", _("It was done elsewhere")

    slide = models.OneToOneField(Slide, models.PROTECT, related_name="dismissal")
    reason = models.CharField(max_length=12, choices=Reason)
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Dismissal {self.pk}"


class Erasure(SiteScoped):
    """What is left to do once a patient's rows are erased. It is deleted when all is done."""

    patient = models.ForeignKey(Patient, models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    # The names of the stored files to delete.
    files = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"Erasure {self.pk}"
