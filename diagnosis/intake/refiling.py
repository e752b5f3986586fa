"""Correcting what was filed under the wrong patient or by mistake: moving, voiding, withdrawing."""

from django.db import transaction
from django.utils.translation import gettext as _

from diagnosis import codes, notes, rounds, signals
from diagnosis.exceptions import Conflict, Refused
from diagnosis.intake.register import refuse_imported, refuse_void, register_patient, register_slide
from diagnosis.models import Field, Label, Note, Slide, Verdict
from diagnosis.results import voiding
from labsite import audit
from labsite.access import require_role
from labsite.models import Role, User

# What was entered about the slide itself, whoever its patient is.
OF_THE_GLASS = ["collected_at", "thick_film", "thick_film_per_ul"]


@transaction.atomic
def move_field(field: Field, user: User, *, patient: str, slide: str, reason: str) -> Slide:
    """Move a field to the slide with these codes, where it is reviewed afresh."""
    site = field.site
    require_role(user, site, Role.MICROSCOPIST)
    target_id = register_slide(site, patient, slide, user).pk
    if target_id == field.slide_id:
        raise Refused("same_slide", _("The field is already on this slide."))
    # In one order, so that two opposite moves cannot deadlock.
    locked = {pk: Slide.objects.locked(pk) for pk in sorted([field.slide_id, target_id])}
    source, target = locked[field.slide_id], locked[target_id]
    refuse_imported(source)
    refuse_imported(target)
    source.patient.refuse_if_erased()
    target.patient.refuse_if_erased()
    if source.result_id:
        require_role(user, site, Role.REVIEWER)
    _refile([field], source, target, notes.write(source, Note.Kind.MOVED, reason, user), user)
    return target


@transaction.atomic
def move_slide(slide: Slide, user: User, *, patient: str, reason: str) -> None:
    """Give a whole slide to another patient, if no result has gone out under the first."""
    require_role(user, slide.site, Role.MICROSCOPIST)
    slide = Slide.objects.locked(slide.pk)
    refuse_imported(slide)
    slide.patient.refuse_if_erased()
    refuse_void(slide)
    if slide.results.exists():
        raise Conflict(
            "has_result",
            _("A result has gone out for this patient. Void it, or move some fields and amend it."),
        )
    before = {"patient": slide.patient_id}
    slide.patient = register_patient(slide.site, patient)
    if slide.patient_id == before["patient"]:
        raise Refused("same_patient", _("The slide is already this patient's."))
    note = notes.write(slide, Note.Kind.MOVED, reason, user)
    slide.save(update_fields=["patient"])
    after = {"patient": slide.patient_id, "note": note.pk}
    audit.record("slide.moved", slide, site=slide.site, actor=user, before=before, after=after)
    rounds.recount(slide)


@transaction.atomic
def void_slide(slide: Slide, user: User, *, reason: str, patient: str = "") -> Slide | None:
    """Void the results of a slide that was signed under the wrong patient, and free its code.

    Given the right patient's code, returns their new slide, which has this one's code and photos.
    """
    require_role(user, slide.site, Role.REVIEWER)
    slide = Slide.objects.locked(slide.pk)
    note = notes.write(slide, Note.Kind.VOIDED, reason, user)
    voiding.void_result(slide, user, note)
    # The code stays, since results print it. With the old key at its end, a search still finds it.
    slide.code_key = f"{Slide.VOID_KEY}{slide.pk}-{slide.code_key}"[: codes.MAX_KEY_LENGTH]
    slide.save(update_fields=["code_key"])
    after, target = {"note": note.pk}, None
    if patient:
        target = Slide.objects.locked(register_slide(slide.site, patient, slide.code, user).pk)
        if target.patient_id == slide.patient_id:
            raise Refused("patient", _("The slide is already this patient's."))
        for name in OF_THE_GLASS:
            setattr(target, name, getattr(slide, name))
        target.save(update_fields=OF_THE_GLASS)
        _refile(list(slide.fields.order_by("number")), slide, target, note, user)
        after["slide"] = target.pk
    audit.record("slide.voided", slide, site=slide.site, actor=user, after=after)
    return target


@transaction.atomic
def withdraw_slide(slide: Slide, user: User, *, reason: str) -> None:
    """Take an empty slide out of the queue. A field that arrives later brings it back."""
    require_role(user, slide.site, Role.MICROSCOPIST)
    slide = Slide.objects.locked(slide.pk)
    slide.patient.refuse_if_erased()
    if slide.state != Slide.State.OPEN or slide.fields_total or slide.results.exists():
        raise Conflict("not_empty", _("Only a slide with no field and no result can be withdrawn."))
    note = notes.write(slide, Note.Kind.WITHDRAWN, reason, user)
    rounds.close_open_readings(slide)
    rounds.enter(slide, Slide.State.WITHDRAWN)
    audit.record("slide.withdrawn", slide, site=slide.site, actor=user, after={"note": note.pk})


def _refile(fields: list[Field], source: Slide, target: Slide, note: Note, user: User) -> None:
    """Move fields between two locked slides. What was signed on either needs an amendment."""
    for field in fields:
        target.last_field_number += 1
        if not Field.objects.filter(pk=field.pk, slide=source).update(
            slide=target, number=target.last_field_number, rejection="", checked_in=None
        ):
            raise Conflict("moved", _("Someone else has just moved this field."))
        field.refresh_from_db()
        before, after = {"slide": source.pk}, {"slide": target.pk, "note": note.pk}
        audit.record("field.moved", field, site=source.site, actor=user, before=before, after=after)
    target.save(update_fields=["last_field_number"])
    if source.state == Slide.State.WITHDRAWN:
        rounds.recount(source)
    else:
        rounds.fields_changed(source, Slide.AmendmentCause.FIELD_MOVED, user)
    rounds.fields_changed(target, Slide.AmendmentCause.FIELD_ADDED, user)
    for model in (Label, Verdict):
        model.objects.filter(
            field__in=fields, reading__slide=source, reading__field_ids__isnull=True
        ).delete()
    for field in fields:
        signals.field_moved.send(Field, field=field, previous_slide=source)
