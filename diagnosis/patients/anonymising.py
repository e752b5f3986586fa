"""Removing what identifies a patient from the database. Slides and signed figures stay."""

import secrets
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from diagnosis import lifecycle, rounds, signals, storage
from diagnosis.models import (
    Edit,
    Field,
    Note,
    Patient,
    PatientIdentity,
    Reading,
    Result,
    ResultSubject,
    Slide,
)
from diagnosis.patients import redaction
from labsite.db import append_only
from labsite.models import AuditEntry, User

MOVES = ("field.moved", "slide.moved", "slide.voided")


def anonymise(patient: Patient, actor: User | None) -> list[str]:
    """Blank or delete the patient's rows, in a transaction. Returns the stored files left over."""
    slide_ids = list(patient.slides.order_by("pk").values_list("pk", flat=True))
    # One may have been given to another patient while its lock was awaited.
    slides = [s for s in map(Slide.objects.locked, slide_ids) if s.patient_id == patient.pk]
    signals.patient_erased.send(Patient, slides=slides, actor=actor)
    fields = Field.objects.filter(slide__in=slides)
    _redact_other_slides(patient, slides)
    Note.objects.filter(slide__in=slides).update(text="")
    files = storage.delete_rows(fields)
    readings = Reading.objects.filter(slide__in=slides)
    Edit.objects.filter(reading__in=readings).delete()
    readings.filter(finished_at=None).update(finished_at=timezone.now())
    _blank_snapshots(readings)
    with append_only.lifted_to_erase(Result):
        _blank_snapshots(Result.objects.filter(slide__in=slides))
    for slide in slides:
        _close(slide)
    PatientIdentity.objects.filter(patient=patient).delete()
    return files


def _redact_other_slides(patient: Patient, slides: list[Slide]) -> None:
    """Take the patient's names and codes out of the notes of slides that were mixed up with theirs.

    The rest of each note is the other patient's record, and stays.
    """
    names, codes = _names_and_codes(patient)
    notes = Note.objects.filter(slide__in=_mixed_up_with(patient, slides)).exclude(text="")
    for note in notes.select_related("slide__patient"):
        own_names, own_codes = _names_and_codes(note.slide.patient)
        text = redaction.redact(note.text, names, codes, own_names | own_codes)
        if text != note.text:
            Note.objects.filter(pk=note.pk).update(text=text[: Note.MAX_LENGTH])


def _names_and_codes(patient: Patient) -> tuple[set[str], set[str]]:
    """All that the patient goes by, and went by when a result was signed."""
    known = [
        *PatientIdentity.objects.filter(patient=patient).values_list("name", "code"),
        *ResultSubject.objects.filter(result__patient=patient).values_list("name", "patient_code"),
    ]
    slide_codes = patient.slides.values_list("code", flat=True)
    return {name for name, _code in known}, {code for _name, code in known} | set(slide_codes)


def _mixed_up_with(patient: Patient, slides: list[Slide]) -> set[int]:
    """The ids of other slides that were once this patient's, or swapped a photo with theirs."""
    own, found = {slide.pk for slide in slides}, set()
    moves = AuditEntry.objects.filter(site=patient.site_id, action__in=MOVES).order_by("pk")
    for action, before, after, target in moves.values_list(
        "action", "before", "after", "target_id"
    ):
        ends = {before.get("slide", int(target)), after.get("slide", int(target))}
        has_copied_comment = action == "slide.voided" and int(target) in found
        if before.get("patient") == patient.pk or ends & own or has_copied_comment:
            found |= ends
    return found - own


def _blank_snapshots(rows: QuerySet[Reading] | QuerySet[Result]) -> None:
    for pk, snapshot in list(rows.values_list("pk", "snapshot")):
        if told := [
            name for name in Slide.ERASABLE if (snapshot or {}).get(name) not in ("", None)
        ]:
            rows.filter(pk=pk).update(
                snapshot=(snapshot or {}) | {name: _blank(name) for name in told}
            )


def _blank(name: str) -> Any:
    return getattr(Slide(), name)


def _close(slide: Slide) -> None:
    prefix = f"erased-{slide.pk}-"
    if not slide.code.startswith(prefix):
        # Random, in case someone has given another slide such a code.
        void = Slide.VOID_KEY if slide.is_void else ""
        slide.code = prefix + secrets.token_hex(2)
        slide.code_key = void + slide.code
    for name in Slide.ERASABLE:
        setattr(slide, name, _blank(name))
    slide.save(update_fields=["code", "code_key", *Slide.ERASABLE])
    lifecycle.close_for_erasure(slide)
    rounds.recount(slide)
