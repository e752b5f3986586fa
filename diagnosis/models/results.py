from dataclasses import fields
from typing import Self

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis.films.parasitaemia import Finding
from diagnosis.models.patients import Patient
from diagnosis.models.readings import Reading
from diagnosis.models.slides import Note, Slide, blinded
from labsite.access import SiteQuerySet, SiteScoped
from labsite.db.append_only import AppendOnly
from labsite.models import User


class Outcome(models.TextChoices):
    POSITIVE = "positive", _("Parasites seen")
    NONE_SEEN = "none_seen", _("No parasites seen")
    INCONCLUSIVE = "inconclusive", _("Inconclusive")


class ResultQuerySet(SiteQuerySet["Result"]):
    def visible_to(self, user: User) -> Self:
        """Use this wherever a result is shown: `restrict` alone would unblind a reader."""
        return self.restrict(user).filter(~blinded(user, "slide__"))

    def current(self) -> Self:
        """Each slide's latest signed result."""
        return self.filter(slide__result=models.F("pk"))


class Result(SiteScoped, AppendOnly):
    """What a person signed. The database refuses to change or delete it.

    The one exception is the snapshot's `requester`, free text that goes when a patient is erased.
    """

    class Status(models.TextChoices):
        PRELIMINARY = "preliminary", _("Preliminary")
        FINAL = "final", _("Final")
        AMENDED = "amended", _("Amended")

    slide = models.ForeignKey(Slide, models.PROTECT, related_name="results")
    patient = models.ForeignKey(Patient, models.PROTECT, related_name="results")
    version = models.PositiveIntegerField()
    status = models.CharField(max_length=12, choices=Status)
    reading = models.ForeignKey(Reading, models.PROTECT, related_name="results")
    signer = models.ForeignKey(User, models.PROTECT, related_name="+")
    # The second reader, where the two agreed.
    cosigner = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    signed_at = models.DateTimeField(default=timezone.now)
    # Who was told of a preliminary result, or why it was amended.
    note = models.ForeignKey(Note, models.PROTECT, null=True, related_name="+")

    # The fields of `Finding`.
    outcome = models.CharField(max_length=12, choices=Outcome)
    red_cells = models.PositiveIntegerField()
    asexual = models.PositiveIntegerField()
    gametocytes = models.PositiveIntegerField()
    unsure = models.PositiveIntegerField()
    red_cells_per_ul = models.PositiveIntegerField()
    urgent = models.BooleanField()
    percent = models.FloatField(null=True)
    percent_low = models.FloatField(null=True)
    percent_high = models.FloatField(null=True)
    per_ul = models.PositiveIntegerField(null=True)
    per_ul_low = models.PositiveIntegerField(null=True)
    per_ul_high = models.PositiveIntegerField(null=True)
    missed_per_ul = models.PositiveIntegerField(null=True)
    inconclusive_because = models.CharField(max_length=24, blank=True)

    species = models.JSONField(default=list)
    # A `results.snapshot.Snapshot`.
    snapshot = models.JSONField()

    objects = ResultQuerySet.as_manager()  # type: ignore[misc]

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["slide", "version"], name="result_version_unique")
        ]
        indexes = [
            models.Index(fields=["site", "signed_at", "status", "slide"], name="result_by_day"),
            models.Index(fields=["site", "outcome", "urgent", "id"], name="result_by_outcome"),
        ]

    def __str__(self) -> str:
        return f"Result {self.pk}"

    @property
    def finding(self) -> Finding:
        return Finding(**{each.name: getattr(self, each.name) for each in fields(Finding)})
