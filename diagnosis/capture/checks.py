"""What a phone is told about the codes that it holds, and about the photos of one slide."""

from dataclasses import asdict
from typing import Any

from diagnosis import codes
from diagnosis.analysis import flags
from diagnosis.exceptions import Refused
from diagnosis.intake import photo_counts
from diagnosis.models import Field, PatientIdentity, Slide
from labsite.models import Site, User


def check(site: Site, user: User, held: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The state of each pair of `patient` and `slide` codes, in a fixed number of queries.

    The first pair marked `shown` also gets its patient's name and its fields.
    """
    keys = [(_key(each["patient"]), _key(each["slide"])) for each in held]
    identities = PatientIdentity.objects.filter(site=site, code_key__in=[p for p, _ in keys if p])
    patients = {identity.code_key: identity for identity in identities}
    known = Slide.objects.filter(site=site, code_key__in=[s for _, s in keys if s])
    slides = {slide.code_key: slide for slide in known}
    shown = next((index for index, each in enumerate(held) if each.get("shown")), None)
    answers = []
    for index, (patient_key, slide_key) in enumerate(keys):
        patient, slide = patients.get(patient_key), slides.get(slide_key)
        state = _state(patient, slide) if patient_key and slide_key else "badCodes"
        answer: dict[str, Any] = {
            "state": state,
            "patient_id": patient.patient_id if patient else None,
            "round": slide.round if slide else None,
        }
        if index == shown and patient and state in ("ready", "signedSlide"):
            answer |= {"name": patient.name, **_photos(site, slide, user)}
        answers.append(answer)
    return answers


def _key(code: object) -> str:
    """Empty for a code that an upload would refuse."""
    try:
        return codes.key(codes.clean(str(code)))
    except Refused:
        return ""


def _state(patient: PatientIdentity | None, slide: Slide | None) -> str:
    if slide and (patient is None or slide.patient_id != patient.patient_id):
        return "otherPatient"
    if patient is None:
        return "newPatient"
    return "signedSlide" if slide and slide.is_closed else "ready"


def _photos(site: Site, slide: Slide | None, user: User) -> dict[str, Any]:
    """The slide's fields, and the running totals without those to retake or rejected."""
    if slide is None:
        return {"fields": [], "totals": []}
    is_blinded = slide.is_blinded_for(user)
    fields = list(slide.fields.select_related("analysis").defer("analysis__cells"))
    good = [f for f in fields if not _advice(f) and (is_blinded or not f.rejection)]
    return {
        "fields": [_field(field, is_blinded) for field in fields],
        "totals": [asdict(each) for each in photo_counts.progress(site, good)],
    }


def _advice(field: Field) -> str:
    faults = flags.describe(field.analysis.flags if hasattr(field, "analysis") else [])
    return " ".join(f"{fault['name']}. {fault['advice']}" for fault in faults)


def _field(field: Field, is_blinded: bool) -> dict[str, Any]:
    analysis = getattr(field, "analysis", None)
    return {
        "id": field.pk,
        "status": field.status,
        "cells": photo_counts.cells_in(field) if analysis else "",
        "suspects": analysis.suspects if analysis and not is_blinded else None,
        "advice": _advice(field),
        "error": field.get_failure_display(),
        "rejection": "" if is_blinded else field.rejection,
    }
