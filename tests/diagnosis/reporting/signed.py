"""Results with chosen figures, signed through the real operations."""

from contextlib import contextmanager
from datetime import datetime
from unittest.mock import patch

from django.db import transaction

from diagnosis import notes
from diagnosis.intake import details, register
from diagnosis.models import Note, Result, Slide
from diagnosis.patients.details import update_patient
from diagnosis.results import amendments, voiding
from diagnosis.review import readings
from tests.diagnosis import lab

CLEAR_THICK = {"fields": 100, "white_cells": 0, "asexual": 0, "gametocytes": 0}


def thick(asexual=0, white_cells=500, **others):
    """A thick film's count. Each parasite in 500 white cells is 16 per µL."""
    return CLEAR_THICK | {"asexual": asexual, "white_cells": white_cells, **others}


def count(reading, user, thick=None, species=("falciparum",), **thin):
    """Count the thick film if `thick` is given, and the thin film unless that is all."""
    if thick:
        lab.act(reading, user, "thick_count", count=thick)
    if thin or not thick:
        figures = {"red_cells": 5000, "asexual": 0, "gametocytes": 0} | thin
        lab.act(reading, user, "manual_count", count=figures)
    lab.act(reading, user, "species", species=list(species))


def sign(reading, user, **answers):
    return lab.sign(reading, user, gametocytes_seen=None, **answers)


def result(site, user, slide="S1", patient="P1", *, person=(), request=(), chosen="", **figures):
    registered = register.register_slide(site, patient, slide, user)
    update_patient(registered.patient, user, **dict(person))
    details.update_slide(registered, user, **dict(request))
    reading = readings.open_slide(registered, user)
    count(reading, user, **figures)
    return sign(reading, user, count=chosen)


def amended(earlier, user, **figures):
    reading = amendments.reopen(earlier.slide, user)
    count(reading, user, **figures)
    return sign(reading, user, reason="Recounted", count="thin-eyepiece")


@transaction.atomic
def voided(earlier, user):
    slide = Slide.objects.locked(earlier.slide_id)
    note = notes.write(slide, Note.Kind.VOIDED, "Wrong patient", user)
    return voiding.void_result(slide, user, note)


@contextmanager
def at(moment):
    """Results cannot be altered, so their time is set as they are signed."""
    field = Result._meta.get_field("signed_at")
    with patch.object(field, "get_default", lambda: datetime.fromisoformat(moment)):
        yield
