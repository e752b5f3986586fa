from django.db import models
from django.utils import timezone

from labsite.access import SiteScoped

THIN_FILM = "thin"


class BundleVersion(models.Model):
    """A bundle that this server knows. Bundles serve all sites, so they belong to none."""

    name = models.CharField(max_length=200, unique=True)
    # What `vision.bundle.locate` takes: empty for the starter, a folder, or hf://owner/repo.
    reference = models.CharField(max_length=1000, blank=True)
    # The kind of film that its models read.
    film = models.CharField(max_length=8, default=THIN_FILM, db_default=THIN_FILM)
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="children")
    threshold = models.FloatField()
    doubt_threshold = models.FloatField()
    sensitivity = models.FloatField()
    card = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    promoted_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class BundlePin(SiteScoped):
    """Holds a site on one bundle, where it would follow the newest promoted one."""

    bundle = models.ForeignKey(BundleVersion, models.PROTECT, related_name="pins")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["site"], name="one_pin_a_site")]

    def __str__(self) -> str:
        return f"Pin of site {self.site_id}"
