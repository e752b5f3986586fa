"""Removing what identifies a patient from the database. Slides and signed figures stay."""

import secrets
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from diagnosis import rounds, signals, storage
from diagnosis.models import (
    Edit,
    Field,
    Note,
    Patient,
    PatientIdentity,
    Reading,
    Result,
    Slide,
    name_search,
)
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
    notes = Q(slide__in=slides) | Q(pk__in=_notes_on_other_slides(patient, slides))
    Note.objects.filter(notes).update(text="")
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


def _notes_on_other_slides(patient: Patient, slides: list[Slide]) -> set[int]:
    """Notes that are kept with another patient, but were written about a mix-up with this one.

    They are the reason for each move, the other slide's notes up to the amendment that the move
    forced, and any later note there that has the patient's name or codes.
    """
    own = {slide.pk for slide in slides}
    moves = AuditEntry.objects.filter(site=patient.site_id, action__in=MOVES).order_by()
    identity = PatientIdentity.objects.filter(patient=patient).first()
    telling = [identity.code, *identity.name.split()] if identity else []
    telling += [slide.code for slide in slides]
    found = set()
    for before, after, target in moves.values_list("before", "after", "target_id"):
        ends = {before.get("slide", int(target)), after.get("slide", int(target))}
        if before.get("patient") != patient.pk and not ends & own:
            continue
        found.add(after["note"])
        for slide_id in ends - own:
            # Whatever the order of events, a void slide's reason is about the same mix-up.
            voided = Note.objects.filter(slide=slide_id, kind=Note.Kind.VOIDED)
            found.update(voided.values_list("pk", flat=True))
            later = Note.objects.filter(slide=slide_id, pk__gt=after["note"]).order_by("pk")
            # Nothing was forced on a slide that had no result when the move was made.
            moved_at = Note.objects.get(pk=after["note"]).at
            is_forced = Result.objects.filter(slide=slide_id, signed_at__lte=moved_at).exists()
            for note in later:
                if is_forced or _mentions(note.text, telling):
                    found.add(note.pk)
                is_forced = is_forced and note.kind != Note.Kind.AMENDMENT
    return found


def _mentions(text: str, names: list[str]) -> bool:
    written = f" {' '.join(name_search.words(text))} "
    wanted = (" ".join(name_search.words(name)) for name in names)
    return any(f" {name} " in written for name in wanted if name)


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
    slide.amendment_cause = ""
    slide.save(update_fields=["code", "code_key", "amendment_cause", *Slide.ERASABLE])
    if slide.state in Slide.QUEUED:
        rounds.enter(slide, Slide.State.SIGNED if slide.result_id else Slide.State.WITHDRAWN)
    rounds.recount(slide)
