"""Editing a patient's name, sex and date of birth."""

from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.exceptions import Conflict, Refused
from diagnosis.models import Patient, PatientIdentity
from labsite import audit
from labsite.access import require_role
from labsite.models import Role, User

PATIENT_DETAILS = ("name", "sex", "born_on", "born_on_is_estimate")


@transaction.atomic
def update_patient(patient: Patient, user: User, **values: Any) -> None:
    """Set any of `PATIENT_DETAILS`. The trail says which changed, never to what."""
    require_role(user, patient.site, Role.MICROSCOPIST)
    identity = PatientIdentity.objects.select_for_update().filter(patient=patient).first()
    if identity is None:
        raise Conflict("erased", _("This patient's details were erased."))
    changed = changed_fields(identity, values, PATIENT_DETAILS)
    if values.get("born_on") and values["born_on"] > timezone.localdate(None, patient.site.zone):
        raise Refused("born_on", _("The date of birth is in the future."))
    if changed:
        for name in changed:
            setattr(identity, name, values[name])
        identity.save(update_fields=changed)
        audit.record(
            "patient.edited", patient, site=patient.site, actor=user, after={"changed": changed}
        )


def changed_fields(row: object, values: dict[str, Any], allowed: tuple[str, ...]) -> list[str]:
    if unknown := values.keys() - set(allowed):
        raise TypeError(f"Not details: {sorted(unknown)}")
    return [name for name, value in values.items() if getattr(row, name) != value]
