from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone

from labsite.db.append_only import AppendOnly
from labsite.models.people import User
from labsite.models.sites import Site


class AuditEntry(AppendOnly):
    """Who changed what, from what, to what, and when. Written by `labsite.audit.record`."""

    site = models.ForeignKey(Site, models.PROTECT, null=True, related_name="+", db_index=False)
    # No actor: the system itself, or someone at the server's command line.
    actor = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    action = models.CharField(max_length=64)
    target_type = models.CharField(max_length=64)
    target_id = models.CharField(max_length=64)
    before = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    after = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["site", "-id"], name="audit_by_site"),
            models.Index(fields=["site", "action", "-id"], name="audit_by_action"),
            models.Index(fields=["target_type", "target_id"], name="audit_by_target"),
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.target_type} {self.target_id}"
