"""Adding a patient list to a site. It makes patients and fills gaps, and replaces no detail."""

from dataclasses import dataclass, field

from django.db import IntegrityError, models, transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from diagnosis import codes
from diagnosis.exceptions import Conflict, Refused
from diagnosis.models import Patient, PatientIdentity, Slide
from diagnosis.patients import consistency
from diagnosis.patients.details import PATIENT_DETAILS
from diagnosis.patients.lists.patient_details import Details
from diagnosis.patients.lists.patient_list import ListedPatient, PatientList, on_line
from labsite import audit
from labsite.access import require_role
from labsite.models import Role, Site, User

BATCH = 500


class Outcome(models.TextChoices):
    NEW = "new", gettext_lazy("New patient")
    COMPLETED = "completed", gettext_lazy("Details added")
    UNCHANGED = "unchanged", gettext_lazy("Already here")
    CONFLICT = "conflict", gettext_lazy("In conflict")


@dataclass(frozen=True)
class Step:
    row: ListedPatient
    outcome: Outcome
    identity: PatientIdentity | None


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)

    def rows(self, outcome: Outcome) -> list[Step]:
        return [step for step in self.steps if step.outcome == outcome]


def compare(site: Site, listed: PatientList, *, lock: bool = False) -> Plan:
    """Work out what the list would do to the site's patients."""
    identities = PatientIdentity.objects.filter(site=site)
    known: dict[str, PatientIdentity] = {}
    keys = list(listed.patients)
    for start in range(0, len(keys), BATCH):
        batch = identities.filter(code_key__in=keys[start : start + BATCH])
        known |= {each.code_key: each for each in (batch.select_for_update() if lock else batch)}
    padded = identities.filter(code_key__startswith="0").values_list("code", flat=True)
    by_digits = {code.lstrip("0"): code for code in padded if code.isdecimal()}

    plan = Plan()
    for key, row in listed.patients.items():
        identity = known.get(key)
        if conflict := _conflict(row, identity, by_digits.get(key)):
            plan.conflicts.append(on_line(row.line, conflict))
            outcome = Outcome.CONFLICT
        elif identity is None:
            outcome = Outcome.NEW
        else:
            held = Details.of(identity)
            outcome = (
                Outcome.UNCHANGED if held.completed_by(row.details) == held else Outcome.COMPLETED
            )
        plan.steps.append(Step(row, outcome, identity))
    return plan


def import_patients(
    site: Site, listed: PatientList, user: User | None, *, skip_conflicts: bool = False
) -> Plan:
    """Import the whole list or nothing. `user` is None on the command line."""
    if user:
        require_role(user, site, Role.ADMIN)
    if site.is_demo:
        raise Refused("demo", _("Real patients cannot be imported into a demo site."))
    if listed.problems:
        raise Refused("invalid_list", listed.problems[0])
    try:
        with transaction.atomic():
            plan = compare(site, listed, lock=True)
            if plan.conflicts and not skip_conflicts:
                raise Conflict("conflict", plan.conflicts[0])
            _save(site, plan, user)
    except IntegrityError as error:
        message = _("Someone has just registered one of these patients. Try again.")
        raise Conflict("changed", message) from error
    # A bench that is open must show the new details before it can sign. This comes after the
    # commit, since erasure locks slides before identities.
    patients = [step.identity.patient_id for step in plan.rows(Outcome.COMPLETED) if step.identity]
    for start in range(0, len(patients), BATCH):
        slides = Slide.objects.in_queue().filter(patient__in=patients[start : start + BATCH])
        slides.update(revision=models.F("revision") + 1)
    return plan


def _conflict(row: ListedPatient, identity: PatientIdentity | None, padded: str | None) -> str:
    if identity is None and padded:
        message = _(
            "The site has a patient %(known)s, and none with the code %(code)s. "
            "Did the spreadsheet drop the leading zeros?"
        )
        return message % {"known": padded, "code": row.code}
    if identity and (differences := row.details.differences(Details.of(identity))):
        here, there = (", ".join(values) for values in zip(*differences, strict=True))
        message = _("The site has patient %(code)s as “%(there)s”, and this row says “%(here)s”.")
        return message % {"code": identity.code, "there": there, "here": here}
    if identity:
        proposed = PatientIdentity(patient_id=identity.patient_id)
        Details.of(identity).completed_by(row.details).write_to(proposed)
        if Details.of(proposed) == Details.of(identity):
            return ""
        try:
            consistency.check_patient(proposed)
        except Refused as refusal:
            return refusal.message
    return ""


def _save(site: Site, plan: Plan, user: User | None) -> None:
    new = [step.row for step in plan.rows(Outcome.NEW)]
    patients = Patient.objects.bulk_create(
        (Patient(site=site, split=codes.split_for(site.code, row.code)) for row in new), BATCH
    )
    identities = []
    for patient, row in zip(patients, new, strict=True):
        key = codes.key(row.code)
        identities.append(PatientIdentity(site=site, patient=patient, code=row.code, code_key=key))
        row.details.write_to(identities[-1])
    PatientIdentity.objects.bulk_create(identities, BATCH)

    completed = plan.rows(Outcome.COMPLETED)
    for step in completed:
        if step.identity:
            _complete(site, step.identity, step.row.details, user)
    if new or completed:
        after = {outcome.value: len(plan.rows(outcome)) for outcome in Outcome}
        audit.record("patients.imported", site, site=site, actor=user, after=after)


def _complete(site: Site, identity: PatientIdentity, details: Details, user: User | None) -> None:
    before = {name: getattr(identity, name) for name in PATIENT_DETAILS}
    Details.of(identity).completed_by(details).write_to(identity)
    changed = [name for name, value in before.items() if getattr(identity, name) != value]
    identity.save(update_fields=changed)
    after = {"changed": changed}
    audit.record("patient.edited", identity.patient, site=site, actor=user, after=after)
