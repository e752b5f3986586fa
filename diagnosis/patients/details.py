"""Editing a patient's name, sex and age or date of birth."""

import unicodedata
from datetime import date
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import formats, timezone
from django.utils.translation import gettext as _

from diagnosis.exceptions import Conflict, Refused
from diagnosis.models import Patient, PatientIdentity, Slide
from diagnosis.patients import ages, consistency
from labsite import audit
from labsite.access import require_role
from labsite.models import Role, User
from labsite.validators import CONTROL_CHARACTERS

PATIENT_DETAILS = ("name", "sex", "born_on", "born_on_is_estimate", "age_unit")


def clean_text(text: str, field: str = "name") -> str:
    """One line of text as it is stored. A refusal has `field` as its code."""
    if CONTROL_CHARACTERS.search(text.strip()):
        raise Refused(field, _("This cannot hold line breaks or control characters."))
    return " ".join(unicodedata.normalize("NFC", text).split())


@transaction.atomic
def update_patient(
    patient: Patient, user: User, *, editing: Slide | None = None, **values: Any
) -> None:
    """Set any of `PATIENT_DETAILS`. The audit trail says which changed, never to what.

    In place of `born_on`, give `age`, `age_unit`, and `age_on` unless that day is today. The
    details must fit the patient's slides, except one that the caller is `editing` and checks later.
    """
    require_role(user, patient.site, Role.MICROSCOPIST)
    # Slides before the identity, in the order in which erasure locks them.
    queued = patient.slides.filter(state__in=Slide.QUEUED).order_by("pk")
    open_ids = list(queued.select_for_update(no_key=True).values_list("pk", flat=True))
    identity = PatientIdentity.objects.select_for_update().filter(patient=patient).first()
    if identity is None:
        raise Conflict("erased", _("This patient's details were erased."))
    today = timezone.localdate(None, patient.site.zone)
    age, unit = values.pop("age", None), values.pop("age_unit", "years")
    day = values.pop("age_on", today)
    if "name" in values:
        values["name"] = clean_text(values["name"])
    if born_on := values.get("born_on"):
        _check_birth(born_on, today)
    if "born_on" in values:
        values = {"born_on_is_estimate": False, "age_unit": "", **values}
    if age is not None:
        values |= _birth_from_age(identity, values, age, unit, day)
    if changed := changed_fields(identity, values, PATIENT_DETAILS):
        for name in changed:
            setattr(identity, name, values[name])
        if {"sex", "born_on"} & set(changed):
            consistency.check_patient(identity, but=editing)
        identity.save(update_fields=changed)
        # A bench that is open must show the new details before it can sign.
        Slide.objects.filter(pk__in=open_ids).update(revision=F("revision") + 1)
        audit.record(
            "patient.edited", patient, site=patient.site, actor=user, after={"changed": changed}
        )


def changed_fields(row: object, values: dict[str, Any], allowed: tuple[str, ...]) -> list[str]:
    if unknown := values.keys() - set(allowed):
        raise TypeError(f"Not details: {sorted(unknown)}")
    return [name for name, value in values.items() if getattr(row, name) != value]


def _check_birth(born_on: date, today: date) -> None:
    if born_on > today:
        raise Refused("born_on", _("The date of birth is in the future."))
    if ages.age_in("years", born_on, today) > ages.MAX_YEARS:
        raise Refused("born_on", _("Check the year of birth."))


def _birth_from_age(
    identity: PatientIdentity, values: dict[str, Any], age: int, unit: str, day: date
) -> dict[str, Any]:
    """The columns to set for a stated age. An exact date of birth is never replaced by one."""
    if not 0 <= age <= ages.LARGEST[unit]:
        raise Refused("age", _("Check the age."))
    born_on = values.get("born_on", identity.born_on)
    is_estimate = values.get("born_on_is_estimate", identity.born_on_is_estimate)
    agrees = born_on is not None and ages.age_in(unit, born_on, day) == age
    if born_on and not is_estimate:
        if not agrees:
            message = _("This age does not fit the date of birth, %(date)s. Correct one of them.")
            raise Refused("age", message % {"date": formats.date_format(born_on, "j M Y")})
        return {}
    if agrees and unit in (identity.age_unit, "years"):
        return {}
    born_on = ages.estimate_birth(age, unit, day)
    return {"born_on": born_on, "born_on_is_estimate": True, "age_unit": unit}
