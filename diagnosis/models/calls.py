"""The models' own calls of slides, and what they are tested against."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from diagnosis.models.bundles import BundleVersion, SiteAdapter
from diagnosis.models.results import Outcome
from diagnosis.models.slides import Slide
from labsite.access import SiteScoped


class SlideCall(SiteScoped):
    """What the models made of one film of a slide, before any review. It is never a result."""

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="calls", db_index=False)
    film = models.CharField(max_length=8)
    # Those of the newest photo.
    bundle = models.ForeignKey(BundleVersion, models.PROTECT, related_name="+", db_index=False)
    adapter = models.ForeignKey(
        SiteAdapter, models.PROTECT, null=True, related_name="+", db_index=False
    )
    outcome = models.CharField(max_length=12, choices=Outcome)
    per_ul = models.PositiveBigIntegerField(null=True)
    # A `vision.slide_call.Counts`, with each cell once.
    suspects = models.PositiveIntegerField()
    strong = models.PositiveIntegerField()
    reference = models.PositiveIntegerField()
    # For the id of each analysis that it rests on, the indices of its strong suspects.
    strong_cells = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["slide", "film"], name="one_call_a_film")]
        indexes = [models.Index(fields=["site", "bundle"], name="call_by_bundle")]

    def __str__(self) -> str:
        return f"Call of slide {self.slide_id}"


class BlindStudy(SiteScoped):
    """While it runs, the site's models are fixed, and each new slide is read without them."""

    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["site"], condition=Q(ended_at=None), name="one_study")
        ]

    def __str__(self) -> str:
        return f"Blind study {self.pk}"

    @classmethod
    def running(cls, site_id: int) -> "BlindStudy | None":
        return cls.objects.filter(site=site_id, ended_at=None).first()


class ReferenceResult(SiteScoped):
    """A slide's outcome by another test, such as PCR. It is never a result."""

    slide = models.OneToOneField(Slide, models.CASCADE, related_name="reference")
    outcome = models.CharField(max_length=12, choices=Outcome)
    per_ul = models.PositiveBigIntegerField(null=True)

    def __str__(self) -> str:
        return f"Reference of slide {self.slide_id}"
