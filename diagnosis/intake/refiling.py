"""Correcting what was filed under the wrong patient or by mistake: moving, voiding, withdrawing."""

from django.db import transaction
from django.utils.translation import gettext as _

from diagnosis import codes, lifecycle, notes, rounds, signals
from diagnosis.analysis import overlaps
from diagnosis.exceptions import Conflict, Refused
from diagnosis.intake.register import register_patient, register_slide
from diagnosis.lifecycle import Operation
from diagnosis.models import Field, Label, Note, Reading, Slide, Verdict
from diagnosis.patients import consistency
from diagnosis.results import voiding
from diagnosis.review import changes, labelling, sharing
from labsite import audit
from labsite.access import require_role
from labsite.models import Role, User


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
    lifecycle.require(Operation.GIVE_PHOTO, source, user)
    lifecycle.require(Operation.CHANGE_PHOTOS, target, user)
    if source.result_id:
        require_role(user, site, Role.REVIEWER)
    _refile([field], source, target, notes.write(source, Note.Kind.MOVED, reason, user), user)
    return target


@transaction.atomic
def move_slide(slide: Slide, user: User, *, patient: str, reason: str) -> None:
    """Give a whole slide to another patient, if no result has gone out under the first.

    A signature that awaits another reader was given for the first patient, and is taken back.
    """
    slide = Slide.objects.locked(slide.pk)
    lifecycle.require(Operation.MOVE, slide, user)
    before = {"patient": slide.patient_id}
    slide.patient = register_patient(slide.site, patient)
    if slide.patient_id == before["patient"]:
        raise Refused("same_patient", _("The slide is already this patient's."))
    consistency.check_slide(slide, slide.patient.identity)
    note = notes.write(slide, Note.Kind.MOVED, reason, user)
    slide.save(update_fields=["patient"])
    after = {"patient": slide.patient_id, "note": note.pk}
    audit.record("slide.moved", slide, site=slide.site, actor=user, before=before, after=after)
    lifecycle.changed(slide, Slide.AmendmentCause.DETAILS, user)


@transaction.atomic
def void_slide(slide: Slide, user: User, *, reason: str, patient: str = "") -> Slide | None:
    """Void the results of a slide that was signed under the wrong patient, and free its code.

    Given the right patient's code, returns their slide, with this one's code, photos and reading.
    """
    slide = Slide.objects.locked(slide.pk)
    lifecycle.require(Operation.VOID, slide, user)
    note = notes.write(slide, Note.Kind.VOIDED, reason, user)
    was_urgent = slide.counted_urgent or bool(slide.result and slide.result.urgent)
    signed = slide.result
    latest = voiding.void_result(slide, user, note).reading
    # The code stays, since results print it. With the old key at its end, a search still finds it.
    slide.code_key = f"{Slide.VOID_KEY}{slide.pk}-{slide.code_key}"[: codes.MAX_KEY_LENGTH]
    slide.save(update_fields=["code_key"])
    after, target = {"note": note.pk}, None
    if patient:
        target = Slide.objects.locked(register_slide(slide.site, patient, slide.code, user).pk)
        if target.patient_id == slide.patient_id:
            raise Refused("patient", _("The slide is already this patient's."))
        _copy_answers(latest, target, user)
        _refile(list(slide.fields.order_by("number")), slide, target, note, user)
        target.collected_at = slide.collected_at
        target.counted_urgent |= was_urgent
        if signed and signed.is_rapid_test:
            target.rapid_test = slide.rapid_test
        if signed and signed.is_from_paper:  # Or a past day's test would pass for today's.
            target.collected_at = slide.taken_at
        target.save(update_fields=["collected_at", "counted_urgent", "rapid_test"])
        after["slide"] = target.pk
    audit.record("slide.voided", slide, site=slide.site, actor=user, after=after)
    return target


@transaction.atomic
def withdraw_slide(slide: Slide, user: User, *, reason: str) -> None:
    """Take an empty slide out of the queue. `restore_slide` or a new photo brings it back."""
    slide = Slide.objects.locked(slide.pk)
    lifecycle.perform(Operation.WITHDRAW, slide, user)
    note = notes.write(slide, Note.Kind.WITHDRAWN, reason, user)
    audit.record("slide.withdrawn", slide, site=slide.site, actor=user, after={"note": note.pk})


@transaction.atomic
def restore_slide(slide: Slide, user: User) -> None:
    """Put a withdrawn slide back in the queue."""
    lifecycle.perform(Operation.RESTORE, Slide.objects.locked(slide.pk), user)


def _copy_answers(reading: Reading, target: Slide, user: User) -> None:
    """Start a new slide's first reading from what was counted and written about the same glass."""
    first = rounds.first_reading(target)
    first.species, first.stages = reading.species, reading.stages
    if (comment := reading.comment) and comment.text:
        first.comment = notes.write(target, Note.Kind.COMMENT, comment.text, comment.author)
    first.save(update_fields=["species", "stages", "comment"])
    counts = {"thick_count": reading.thick_count, "manual_count": reading.manual_count}
    labelling.set_counts(target, user, **{name: n for name, n in counts.items() if n})


def _proposals(source: Slide, fields: list[Field]) -> dict[str, changes.Values | None]:
    """The cells that were marked in these photos, for their new slide's reviewer to decide."""
    proposal = {"source": Label.Source.MICROSCOPIST, "singly": False}
    return {
        f"{label.field_id}:{label.key}": {n: getattr(label, n) for n in changes.LABEL_COLUMNS}
        | proposal
        for label in rounds.latest_reading(source).marks.filter(field__in=fields)
    }


def _refile(fields: list[Field], source: Slide, target: Slide, note: Note, user: User) -> None:
    """Move fields between two locked slides. What was signed on either needs an amendment."""
    proposals = _proposals(source, fields)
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
    overlaps.follow_move([field.pk for field in fields], target)
    lifecycle.changed(source, Slide.AmendmentCause.FIELD_MOVED, user)
    lifecycle.changed(target, Slide.AmendmentCause.FIELD_ADDED, user)
    if source.fields.exists():
        for field in fields:
            sharing.hand_on(source, field.pk)
    for model in (Label, Verdict):
        model.objects.filter(
            field__in=fields, reading__slide=source, reading__field_ids__isnull=True
        ).delete()
    if proposals:
        changes.write(rounds.first_reading(target), {"labels": proposals})
    for field in fields:
        signals.field_moved.send(Field, field=field, previous_slide=source)
