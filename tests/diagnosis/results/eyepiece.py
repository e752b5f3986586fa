"""Slides read at the microscope, with no photo."""

from diagnosis.intake.register import register_slide
from diagnosis.review import readings
from tests.diagnosis import lab

NOTHING = {"fields": 0, "white_cells": 0, "asexual": 0, "gametocytes": 0}
CLEAR = {"fields": 100}
LIGHT = {"fields": 40, "white_cells": 500, "asexual": 30}
HEAVY = {"fields": 10, "white_cells": 200, "asexual": 8000}


def request(site, user, code="S1", patient="P1"):
    return register_slide(site, patient, code, user)


def count(slide, user, thick, species=("falciparum",)):
    """Open the slide and enter a thick film's count. Returns the reading."""
    reading = readings.open_slide(slide, user)
    lab.act(reading, user, "thick_count", count=NOTHING | thick)
    lab.act(reading, user, "species", species=list(species))
    return reading


def read(slide, user, thick, species=("falciparum",), **answers):
    return lab.sign(count(slide, user, thick, species), user, gametocytes_seen=None, **answers)
