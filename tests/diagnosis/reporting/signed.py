"""Results with chosen figures, signed through the real operations."""

from contextlib import contextmanager
from datetime import datetime
from unittest.mock import patch

from diagnosis.intake import details, register
from diagnosis.models import Result
from diagnosis.patients.details import update_patient
from diagnosis.results import amendments
from diagnosis.review import readings
from tests.diagnosis import lab


def count(reading, user, red_cells=5000, asexual=0, gametocytes=0, species=("falciparum",)):
    figures = {"red_cells": red_cells, "asexual": asexual, "gametocytes": gametocytes}
    lab.act(reading, user, "manual_count", count=figures)
    lab.act(reading, user, "species", species=list(species))


def result(site, user, slide="S1", patient="P1", *, person=(), request=(), **figures):
    registered = register.register_slide(site, patient, slide, user)
    update_patient(registered.patient, user, **dict(person))
    details.update_slide(registered, user, **dict(request))
    reading = readings.open_slide(registered, user)
    count(reading, user, **figures)
    return lab.sign(reading, user, gametocytes_seen=bool(figures.get("gametocytes")))


def amended(earlier, user, **figures):
    reading = amendments.reopen(earlier.slide, user)
    count(reading, user, **figures)
    return lab.sign(reading, user, reason="Recounted")


@contextmanager
def at(moment):
    """Results cannot be altered, so their time is set as they are signed."""
    field = Result._meta.get_field("signed_at")
    with patch.object(field, "get_default", lambda: datetime.fromisoformat(moment)):
        yield
