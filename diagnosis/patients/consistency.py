"""Checking a patient's sex and birth against what their requests say."""

from django.utils import formats, timezone
from django.utils.translation import gettext as _

from diagnosis.exceptions import Refused
from diagnosis.models import PatientIdentity, Slide
from diagnosis.patients import ages

YEARS_OF_PREGNANCY = range(9, 66)


def check_slide(slide: Slide, identity: PatientIdentity) -> None:
    """Refuse details that cannot all be true. The refusal's code names the slide's input."""
    day = timezone.localdate(slide.taken_at, slide.site.zone)
    if slide.pregnant and identity.sex == PatientIdentity.Sex.MALE:
        raise Refused("pregnant", _("A male patient cannot be pregnant. Check the sex."))
    if (born_on := identity.born_on) is None:
        return
    unit = identity.age_unit or "years"
    if day < (ages.earliest_birth(born_on, unit) if identity.born_on_is_estimate else born_on):
        message = _("The sample is from %(date)s, before the patient was born. Check both dates.")
        raise Refused("collected_at", message % {"date": formats.date_format(day, "j M Y")})
    if slide.pregnant and ages.age_in("years", born_on, day) not in YEARS_OF_PREGNANCY:
        raise Refused("pregnant", _("A patient of this age cannot be pregnant. Check the age."))


def check_patient(identity: PatientIdentity, but: Slide | None = None) -> None:
    """Refuse a new sex or birth that contradicts one of the patient's slides."""
    slides = Slide.objects.clinical().filter(patient=identity.patient_id).select_related("site")
    for slide in slides.exclude(pk=but.pk) if but else slides:
        try:
            check_slide(slide, identity)
        except Refused as refusal:
            message = _("This does not fit the patient’s slide %(code)s. %(reason)s")
            values = {"code": slide.code, "reason": refusal.message}
            raise Refused("contradicts_slide", message % values) from refusal
