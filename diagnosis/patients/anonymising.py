"""Taking a patient out of the rows. Slides and signed figures stay, for the lab's totals."""

import secrets
from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.db.models import FileField, Q, QuerySet
from django.db.models.deletion import Collector
from django.utils import timezone

from diagnosis import rounds, signals
from diagnosis.models import Edit, Field, Note, Patient, PatientIdentity, Reading, Result, Slide
from labsite.db import append_only
from labsite.models import AuditEntry, User


def anonymise(patient: Patient, actor: User | None) -> list[str]:
    """Call in a transaction. Returns the stored files that no row names any more."""
    slide_ids = list(patient.slides.order_by("pk").values_list("pk", flat=True))
    # One may have been given to another patient while its lock was awaited.
    slides = [s for s in map(Slide.objects.locked, slide_ids) if s.patient_id == patient.pk]
    signals.patient_erased.send(Patient, slides=slides, actor=actor)
    fields = Field.objects.filter(slide__in=slides)
    notes = Q(slide__in=slides) | Q(pk__in=_notes_on_moves(patient, fields))
    Note.objects.filter(notes).update(text="")
    files = delete_fields(fields)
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


def delete_fields(fields: QuerySet[Field]) -> list[str]:
    """With all that hangs on them, in whichever app. Returns the names of those rows' files."""
    collector = Collector(DEFAULT_DB_ALIAS)
    collector.collect(fields)
    doomed = [
        *collector.fast_deletes,
        *(
            model._base_manager.filter(pk__in=[row.pk for row in rows])
            for model, rows in collector.data.items()
        ),
    ]
    names = {
        name
        for rows in doomed
        for column in rows.model._meta.concrete_fields
        if isinstance(column, FileField)
        for name in rows.values_list(column.name, flat=True)
    }
    collector.delete()
    return sorted(filter(None, names))


def _notes_on_moves(patient: Patient, fields: QuerySet[Field]) -> list[int]:
    """The reason for a move names both patients, and is kept with only one of them."""
    moves = Note.objects.filter(site=patient.site_id, kind=Note.Kind.MOVED)
    slides_away = Q(
        target_type=Slide._meta.label_lower,
        target_id__in=[str(pk) for pk in moves.values_list("slide", flat=True).distinct()],
        action="slide.moved",
        before__patient=patient.pk,
    )
    fields_here = Q(
        target_type=Field._meta.label_lower,
        target_id__in=[str(pk) for pk in fields.values_list("pk", flat=True)],
        action="field.moved",
    )
    entries = AuditEntry.objects.filter(slides_away | fields_here).order_by()
    return [after["note"] for after in entries.values_list("after", flat=True)]


def _blank_snapshots(rows: QuerySet[Reading] | QuerySet[Result]) -> None:
    for pk, snapshot in list(rows.values_list("pk", "snapshot")):
        if told := [
            name for name in Slide.ERASABLE if (snapshot or {}).get(name) not in ("", None)
        ]:
            rows.filter(pk=pk).update(snapshot=snapshot | {name: _blank(name) for name in told})


def _blank(name: str) -> Any:
    return getattr(Slide(), name)


def _close(slide: Slide) -> None:
    prefix = f"erased-{slide.pk}-"
    if not slide.code.startswith(prefix):
        # Random, in case someone has given another slide such a code.
        slide.code = slide.code_key = prefix + secrets.token_hex(2)
    for name in Slide.ERASABLE:
        setattr(slide, name, _blank(name))
    slide.amendment_cause = ""
    slide.save(update_fields=["code", "code_key", "amendment_cause", *Slide.ERASABLE])
    if slide.state in Slide.QUEUED:
        rounds.enter(slide, Slide.State.SIGNED if slide.result_id else Slide.State.WITHDRAWN)
    rounds.recount(slide)
