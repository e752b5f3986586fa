from django.db import models

from diagnosis.models import Slide
from labsite.access import SiteScoped


class LabNumberCounter(SiteScoped):
    """The last lab number that a site gave out in a year. No number is ever given twice."""

    year = models.PositiveSmallIntegerField()
    last = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["site", "year"], name="one_counter_a_year")]

    def __str__(self) -> str:
        return f"Lab numbers of {self.year}"


class RequestKey(SiteScoped):
    """Recognises a request that is sent again because its answer was lost."""

    slide = models.OneToOneField(Slide, models.CASCADE, related_name="+")
    # A keyed hash of the sender's key and of all that was entered.
    digest = models.CharField(max_length=64, unique=True)

    def __str__(self) -> str:
        return f"Key of the request for slide {self.slide_id}"
