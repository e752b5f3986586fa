"""The bundles that this server knows, and what each site analyses its photos with."""

from typing import NamedTuple

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from labsite.access import SiteScoped
from labsite.models import User

THIN_FILM = "thin"


class BundleVersion(models.Model):
    """A bundle that this server knows. Bundles serve all sites, so they belong to none."""

    name = models.CharField(max_length=200, unique=True)
    # Where it is: learnt://NAME once kept in the home, and otherwise what `vision.bundle.locate`
    # takes: empty for the starter, a folder, or hf://owner/repo.
    reference = models.CharField(max_length=1000, blank=True)
    # What an hf:// reference stood for when it was first fetched.
    commit = models.CharField(max_length=64, blank=True, default="", db_default="")
    # The kind of film that its models read.
    film = models.CharField(max_length=8, default=THIN_FILM, db_default=THIN_FILM)
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="children")
    threshold = models.FloatField()
    doubt_threshold = models.FloatField()
    # On its own validation patients, and at a lab that it never saw.
    sensitivity = models.FloatField()
    unseen_sensitivity = models.FloatField(null=True)
    # For its call of a whole slide: see `vision.slide_call.SlideRule`.
    false_alarms = models.JSONField(default=list, db_default=[])
    card = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class SiteAdapter(SiteScoped):
    """One version of a site's adapter, which fits one bundle."""

    bundle = models.ForeignKey(BundleVersion, models.PROTECT, related_name="adapters")
    # A `vision.adapter.Adapter`. None once a label that it was fitted on has been taken back.
    parameters = models.JSONField(null=True)
    # The ids of the patients that it was fitted on.
    patients = models.JSONField(default=list)
    # Counts from its cross-validation: see `continual.adapters`.
    evidence = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return adapter_name(self.pk)


def adapter_name(pk: int) -> str:
    return f"adapter-{pk}"


class Deployment(SiteScoped):
    """A change to what a site analyses with. Its latest for each film says which model is live."""

    class Cause(models.TextChoices):
        STARTED = "started", _("Started with the base model")
        ADAPTED = "adapted", _("Learnt from signed slides")
        RETRAINED = "retrained", _("Retrained")
        NEW_BUNDLE = "new_bundle", _("Changed to another base model")
        WITHDRAWN = "withdrawn", _("Stopped using what it had learnt")
        ROLLED_BACK = "rolled_back", _("Went back to an earlier model")
        PINNED = "pinned", _("Kept on one base model")
        UNPINNED = "unpinned", _("No longer kept on one base model")

    bundle = models.ForeignKey(BundleVersion, models.PROTECT, related_name="deployments")
    adapter = models.ForeignKey(SiteAdapter, models.PROTECT, null=True, related_name="deployments")
    # An admin holds the site on this bundle. Its adapter goes on learning.
    is_pinned = models.BooleanField(default=False, db_default=False)
    cause = models.CharField(max_length=12, choices=Cause)
    # Who made or approved the change. None where it went live by itself.
    actor = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Deployment {self.pk}"

    @property
    def serving(self) -> "Serving":
        return Serving(self.bundle, self.adapter)


class Serving(NamedTuple):
    """A model as it is served."""

    bundle: BundleVersion
    adapter: SiteAdapter | None = None

    def __str__(self) -> str:
        return f"{self.bundle} + {self.adapter}" if self.adapter else self.bundle.name

    @property
    def has_learnt(self) -> bool:
        return bool(self.adapter or self.bundle.parent_id)


class MeasuredSensitivity(SiteScoped):
    """The share of parasites that a bundle suggested in the site's audited fields."""

    bundle = models.ForeignKey(BundleVersion, models.CASCADE, related_name="+")
    value = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["site", "bundle"], name="one_sensitivity")]

    def __str__(self) -> str:
        return f"Sensitivity at site {self.site_id}"
