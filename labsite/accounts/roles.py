"""The roles that a person can have at a site."""

from django.db import models
from django.utils.translation import gettext_lazy as _


class Role(models.TextChoices):
    """Each role includes the ones before it.

    Access checks ask for a microscopist by default, so a clinician reaches only what names them.
    """

    CLINICIAN = "clinician", _("Clinician")
    MICROSCOPIST = "microscopist", _("Microscopist")
    REVIEWER = "reviewer", _("Reviewer")
    ADMIN = "admin", _("Admin")

    def and_above(self) -> list["Role"]:
        roles = list(Role)
        return roles[roles.index(self) :]
