"""Finding or creating patients and slides by their codes. Call these inside a transaction."""

from dataclasses import dataclass

from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _

from diagnosis import codes
from diagnosis.exceptions import Conflict
from diagnosis.models import Patient, PatientIdentity, Slide
from labsite import audit
from labsite.models import Site, User


@dataclass(frozen=True)
class Expected:
    """What an uploader knew when it checked its codes. None sets no condition."""

    patient_id: int | None = None
    # The one round whose signature a person agreed to reopen. No slide has round 0.
    reopen_round: int | None = None
    slide_id: int | None = None

    def require(self, slide: Slide) -> None:
        """Refuse a photo if its patient was erased, or its locked slide signed, since the check."""
        replaced = self.patient_id not in (None, slide.patient_id)
        replaced |= self.slide_id not in (None, slide.pk)
        if replaced or (slide.is_closed and self.reopen_round not in (None, slide.round)):
            raise Conflict("codes_changed", _("The slide or its patient has changed. Check again."))


def find_patient(site: Site, code: str) -> Patient | None:
    return Patient.objects.filter(
        identity__site=site, identity__code_key=codes.key(codes.clean(code))
    ).first()


def register_patient(site: Site, code: str) -> Patient:
    code = codes.clean(code)
    if known := find_patient(site, code):
        return known
    try:
        with transaction.atomic():
            patient = Patient.objects.create(site=site, split=codes.split_for(site.code, code))
            PatientIdentity.objects.create(
                site=site, patient=patient, code=code, code_key=codes.key(code)
            )
    except IntegrityError:  # Another request was first.
        return Patient.objects.get(identity__site=site, identity__code_key=codes.key(code))
    return patient


def register_slide(site: Site, patient_code: str, slide_code: str, user: User | None) -> Slide:
    """The slide with this code, which must be this patient's. Either is created if new."""
    slide_code = codes.clean(slide_code)
    patient = register_patient(site, patient_code)
    slide, created = Slide.objects.get_or_create(
        site=site,
        code_key=codes.key(slide_code),
        defaults={"code": slide_code, "patient": patient},
    )
    if slide.patient_id != patient.pk:
        raise Conflict(
            "slide_of_another_patient",
            _("This slide code belongs to another patient. Check both codes."),
        )
    if created:
        audit.record("slide.created", slide, site=site, actor=user, after={"patient": patient.pk})
    return slide
