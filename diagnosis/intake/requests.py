"""Registering a request: its patient, its slide and the next lab number, in one transaction."""

import json
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import formats, timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from diagnosis import codes
from diagnosis.exceptions import Conflict, Refused
from diagnosis.intake import details, register
from diagnosis.intake.models import LabNumberCounter, RequestKey
from diagnosis.models import PatientIdentity, Slide
from diagnosis.patients import ages, consistency, duplicates
from diagnosis.patients.details import clean_text, update_patient
from diagnosis.results import direct
from labsite.access import require_role
from labsite.models import Role, Site, User

OF_PATIENT = ("name", "sex", "born_on", "age", "age_unit")
OLD_SAMPLE = "old_sample"
SECOND_RAPID_TEST = "second_rapid_test"
QUESTIONS = (
    *("likely_duplicate", "other_details", "second_request", "order_number_used"),
    *(OLD_SAMPLE, SECOND_RAPID_TEST),
)
# A sample that was collected this long before it was received probably has the wrong year.
OLDEST_SAMPLE = timedelta(days=180)
SECOND_REQUEST_WITHIN = timedelta(hours=4)
ORDER_NUMBERS_KEPT = timedelta(days=30)


class NeedsConfirmation(Conflict):
    """The request may be a mistake. It is accepted once `code` is among those confirmed."""

    def __init__(self, code: str, message: str, patients: Sequence[PatientIdentity] = ()) -> None:
        super().__init__(code, message)
        self.patients = patients

    def answer(self, otherwise: str) -> str:
        """The words with which a person confirms it."""
        return {
            "likely_duplicate": _("No, this is a new patient"),
            "other_details": _("It is the same person: keep the record"),
            SECOND_RAPID_TEST: _("Another test was done"),
        }.get(self.code, otherwise)


@transaction.atomic
def create(
    site: Site,
    user: User,
    *,
    key: str = "",
    confirmed: Collection[str] = (),
    received_at: datetime | None = None,
    **values: Any,
) -> tuple[Slide, bool]:
    """Register a request, and return its slide and whether it is new.

    `values` are the `patient` code and the slide's `code`, each made up if it is left out, and any
    of `OF_PATIENT` and `details.SLIDE_DETAILS`. The same `key` and values give the same slide.
    With `rapid_test_alone`, the test is issued as the result. `received_at` dates a past request,
    and its stated age.
    """
    require_role(user, site, Role.MICROSCOPIST)
    today = timezone.localdate(received_at, site.zone)
    counter = _locked_counter(site, today.year)
    digest = digest_of(site, user, key, values)
    if key and (earlier := RequestKey.objects.filter(digest=digest).first()):
        return earlier.slide, False

    is_rapid_test = values.pop("rapid_test_alone", False)
    patient_code, code = values.pop("patient", ""), values.pop("code", "")
    person = {name: values.pop(name) for name in OF_PATIENT if values.get(name) not in ("", None)}
    values = {name: value for name, value in values.items() if name not in OF_PATIENT}
    person["name"] = clean_text(person.get("name", ""))
    if not patient_code and not person["name"]:
        raise Refused("name", _("Give the patient’s name or code."))
    if not patient_code and patient_with_code(site, person["name"]):
        raise Refused("name", _("This is a patient’s code, not a name."))
    if code and _slide_exists(site, codes.clean(code)):
        raise Conflict("code", _("A slide with this number is already registered."))
    known = register.find_patient(site, patient_code) if patient_code else None
    identity = known.identity if known else None
    for new_code in (code, "" if known else patient_code):
        codes.refuse_misscanned(new_code)
    for question in _questions(site, user, identity, person, values, today):
        if question.code not in confirmed:
            raise question

    if not (code and patient_code):
        number = _next_number(counter)
        code, patient_code = code or number, patient_code or f"P{number}"
    slide = register.register_slide(site, patient_code, code, user)
    if received_at:
        Slide.objects.filter(pk=slide.pk).update(created_at=received_at)
    update_patient(slide.patient, user, age_on=today, **_additions(identity, person, today))
    if values.get("ward") and not values.get("setting"):
        values["setting"] = Slide.Setting.WARD
    slide = details.update_slide(slide, user, **values)
    # Last, so that nobody is asked to confirm a date that is then refused.
    ask_if_old(slide.collected_at, slide.created_at, confirmed)
    if received_at:
        consistency.check_slide(slide, slide.patient.identity)
    if is_rapid_test:
        slide = direct.issue_rapid_test(slide, user).slide
    if key:
        RequestKey.objects.create(site=site, slide=slide, digest=digest)
    return slide, True


def digest_of(site: Site, user: User, key: str, values: dict[str, Any]) -> str:
    """What a `RequestKey` holds."""
    entered = json.dumps([site.pk, user.pk, key, values], sort_keys=True, default=str)
    return salted_hmac(__name__, entered, algorithm="sha256").hexdigest()


def add_to_record(
    identity: PatientIdentity,
    user: User,
    person: dict[str, Any],
    day: date,
    confirmed: Collection[str],
) -> None:
    """Do with what is said of a known patient on `day` as a new request would."""
    if contradicts(identity, person, day) and "other_details" not in confirmed:
        raise _other_details(identity)
    update_patient(identity.patient, user, age_on=day, **_additions(identity, person, day))


def ask_if_old(
    collected_at: datetime | None, received_at: datetime, confirmed: Collection[str]
) -> None:
    """Ask about a collection time that a person entered, if it is long before receipt."""
    if collected_at and received_at - collected_at > OLDEST_SAMPLE and OLD_SAMPLE not in confirmed:
        message = _("The sample was collected on %(date)s, long before it came. Is the year right?")
        day = formats.date_format(timezone.localtime(collected_at), "j M Y")
        raise NeedsConfirmation(OLD_SAMPLE, message % {"date": day})


def patient_with_code(site: Site, text: str) -> PatientIdentity | None:
    """The patient whose code this is, where it has a digit and so cannot be a name."""
    if not (text.isprintable() and any(map(str.isdecimal, text))):
        return None
    return PatientIdentity.objects.filter(site=site, code_key=codes.key(text)).first()


def forget_keys(slides: list[Slide], **signal: Any) -> None:
    """Delete the hashes of what was entered about a patient who is erased."""
    RequestKey.objects.filter(slide__in=slides).delete()


def _locked_counter(site: Site, year: int) -> LabNumberCounter:
    """Its lock makes a site's requests take turns, so each sees the one before."""
    return LabNumberCounter.objects.select_for_update().get_or_create(site=site, year=year)[0]


def _next_number(counter: LabNumberCounter) -> str:
    """Skips a number that someone has typed in as a slide's or a patient's code."""
    while True:
        counter.last += 1
        number = f"{counter.year % 100:02}-{counter.last:05}"
        site = counter.site
        if not _slide_exists(site, number) and not register.find_patient(site, f"P{number}"):
            counter.save(update_fields=["last"])
            return number


def _slide_exists(site: Site, code: str) -> bool:
    return Slide.objects.filter(site=site, code_key=codes.key(code)).exists()


def _birth(person: dict[str, Any], today: date) -> date | None:
    age, unit = person.get("age"), person.get("age_unit", "years")
    if "born_on" in person or age is None or age > ages.LARGEST[unit]:
        return person.get("born_on")
    return ages.estimate_birth(age, unit, today)


def contradicts(identity: PatientIdentity, person: dict[str, Any], today: date) -> bool:
    """Whether what a request says of its patient does not fit the record."""
    unit = "" if "born_on" in person else person.get("age_unit", "years")
    born_on = _birth(person, today)
    return duplicates.contradicts(identity, person["name"], person.get("sex", ""), born_on, unit)


def _other_details(identity: PatientIdentity) -> NeedsConfirmation:
    message = _("Patient %(code)s is on record with another name, age or sex.")
    return NeedsConfirmation("other_details", message % {"code": identity.code}, [identity])


def _questions(
    site: Site,
    user: User,
    identity: PatientIdentity | None,
    person: dict[str, Any],
    values: dict[str, Any],
    today: date,
) -> Iterator[NeedsConfirmation]:
    name, sex, born_on = person["name"], person.get("sex", ""), _birth(person, today)
    slides, now = Slide.objects.filter(site=site).clinical(), timezone.now()
    if identity is None:
        if alike := duplicates.likely(site, user, name, sex, born_on):
            message = _("This patient may be registered already: %(codes)s.")
            listed = ", ".join(each.code for each in alike)
            yield NeedsConfirmation("likely_duplicate", message % {"codes": listed}, alike)
    else:
        if contradicts(identity, person, today):
            yield _other_details(identity)
        recent = slides.filter(created_at__gte=now - SECOND_REQUEST_WITHIN, result=None)
        if waiting := recent.filter(patient=identity.patient_id).first():
            message = _("This patient’s slide %(code)s is already waiting to be read.")
            yield NeedsConfirmation("second_request", message % {"code": waiting.code})
        if values.get("rapid_test") and (issued := direct.rapid_test_near(identity.patient, now)):
            message = _(
                "This patient’s rapid test is already issued, as %(code)s. Unless another was "
                "done, leave it out here, or it counts twice."
            )
            yield NeedsConfirmation(SECOND_RAPID_TEST, message % {"code": issued.code})
    if order_number := clean_text(values.get("order_number", ""), "order_number"):
        recent = slides.filter(created_at__gte=now - ORDER_NUMBERS_KEPT)
        if used := recent.filter(order_number__iexact=order_number).first():
            message = _("Slide %(code)s already has this order number.")
            yield NeedsConfirmation("order_number_used", message % {"code": used.code})


def _additions(
    identity: PatientIdentity | None, person: dict[str, Any], today: date
) -> dict[str, Any]:
    """A request fills gaps in a known patient's record and sharpens an estimated age, no more.

    One that contradicts the record may be about someone else, and adds nothing.
    """
    if identity is None:
        return person
    if contradicts(identity, person, today):
        return {}
    kept = {name for name in ("name", "sex") if getattr(identity, name)}
    if identity.born_on and not identity.born_on_is_estimate:
        kept |= {"born_on", "age", "age_unit"}
    return {name: value for name, value in person.items() if name not in kept}
