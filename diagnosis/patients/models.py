from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis.models import Slide
from labsite.access import SiteScoped
from labsite.models import User


class Dismissal(SiteScoped):
    """Someone decided that a smear in which nothing was seen will not be repeated."""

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
