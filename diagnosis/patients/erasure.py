"""Erasing a patient: the rows in one transaction, then the files and every trace on disk.

The register is written before the rows are committed, and an `Erasure` row with them. So wherever
a crash comes, `finish` finds one or the other.
"""

import logging
from datetime import datetime, timedelta

from django.core.files.storage import default_storage
from django.db import DatabaseError, transaction
from django.utils import timezone

from diagnosis import lifecycle, storage
from diagnosis.models import Field, Patient, PatientIdentity, Slide
from diagnosis.patients import anonymising, erasure_register
from diagnosis.patients.models import Erasure
from labsite import audit
from labsite.access import require_role
from labsite.db import secure_delete, snapshots
from labsite.models import AuditEntry, Role, User

logger = logging.getLogger(__name__)

# An upload that was under way during an erasure has ended by then.
SETTLES_AFTER = timedelta(minutes=2)
QUIET_AFTER = timedelta(minutes=15)


def erase(patient: Patient, user: User | None) -> bool:
    """`user` is None at the server's command line. False if some files have to wait."""
    if user:
        require_role(user, patient.site, Role.ADMIN)
    erasure = _erase_rows(patient, user, timezone.now())
    return erasure is None or _purge([erasure])


def finish() -> None:
    """Run periodically: completes what a crash, a race or an older database left."""
    now = timezone.now()
    for patient in erasure_register.come_back():
        _erase_rows(patient, None, now)
    settled = list(Erasure.objects.filter(at__lte=now - SETTLES_AFTER))
    for erasure in settled:
        with transaction.atomic():
            if files := anonymising.anonymise(_locked(erasure.patient), None):
                erasure_register.add(erasure.patient, files)
                erasure.files += files
                erasure.save(update_fields=["files"])
    if settled and _purge(settled):
        Erasure.objects.filter(pk__in=[erasure.pk for erasure in settled]).delete()


def repeat_after_restore(began: datetime) -> int:
    """Erase again all that a backup brought back, and return how many patients that was."""
    patients = erasure_register.come_back()
    erasures = [erasure for each in patients if (erasure := _erase_rows(each, None, began))]
    # When the backup was made, a photo of theirs may still have been filed under someone else.
    if erased := erasure_register.erased_files():
        photos = Field.objects.values_list("pk", "image").order_by().iterator()
        for pk in [pk for pk, name in photos if name in erased]:
            for name in _take_misfiled(pk):
                default_storage.delete(name)
    if erasures:
        _purge(erasures)
    return len(patients)


@transaction.atomic
def _erase_rows(patient: Patient, actor: User | None, at: datetime) -> Erasure | None:
    patient = _locked(patient)
    if not PatientIdentity.objects.filter(patient=patient).exists():
        return None
    fields = Field.objects.filter(slide__patient=patient)
    counts = {"slides": patient.slides.count(), "fields": fields.count()}
    files = anonymising.anonymise(patient, actor)
    audit.record("patient.erased", patient, site=patient.site, actor=actor, after=counts)
    erasure_register.add(patient, files)
    return Erasure.objects.create(site=patient.site, patient=patient, at=at, files=files)


@transaction.atomic
def _take_misfiled(field_id: int) -> list[str]:
    """As when it was moved away, its slide's result then needs an amendment."""
    field = Field.objects.filter(pk=field_id)
    slide = Slide.objects.locked(field.get().slide_id)
    files = storage.delete_rows(field)
    lifecycle.changed(slide, Slide.AmendmentCause.FIELD_MOVED, None)
    return files


def _locked(patient: Patient) -> Patient:
    return Patient.objects.select_for_update(no_key=True).get(pk=patient.pk)


def _is_quiet() -> bool:
    """Whether nobody has done anything for a while."""
    latest = AuditEntry.objects.order_by("pk").last()
    return latest is None or abs(timezone.now() - latest.at) >= QUIET_AFTER


def _purge(erasures: list[Erasure]) -> bool:
    try:
        for erasure in erasures:
            for name in erasure.files:
                default_storage.delete(name)
            snapshots.delete_made_between(erasure.patient.created_at, erasure.at)
        return secure_delete.wipe_deleted_rows(is_quiet=_is_quiet())
    except (OSError, DatabaseError) as error:
        logger.warning("An erasure is not finished, and will be tried again: %s", error)
        return False
