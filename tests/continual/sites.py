"""Sites with signed and checked fields, made through the real operations."""

import itertools
from dataclasses import replace

import numpy as np

from continual import field_checks
from diagnosis import codes
from diagnosis.analysis import bundles, crops, jobs
from diagnosis.intake import photos
from diagnosis.models import Field
from diagnosis.review import readings
from diagnosis.vision.adapter import Candidates, log_odds
from diagnosis.vision.analysis import INFECTED, Analysis
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field
from tests.continual.method.samples import FEATURES
from tests.diagnosis import lab

FIRST_NUMBER = 5000
_numbers = itertools.count(FIRST_NUMBER)
RED_CELLS, PARASITES = 24, 8


def patient_in(split, site):
    codes_to_try = (f"P{number}" for number in _numbers)
    return next(code for code in codes_to_try if codes.split_for(site.code, code) == split)


def upload(site, user, split, *, slide=None, patient=None, **drawing):
    """A field that waits for analysis, and the cells that were drawn in it."""
    number = next(_numbers)
    drawn = draw_field(number, **{"red_cells": 12, "cell_size": 24, **drawing})
    patient = patient or patient_in(split, site)
    data = encode(drawn.pixels)
    receipt = photos.receive(site, user, patient=patient, slide=slide or f"S{number}", data=data)
    return receipt.field, drawn.cells


def analysed(site, user, split="train", *, doubt=0.01, missed=0, **more):
    """The models call the drawing's truth, but for `missed` parasites and one cell's `doubt`."""
    field, drawn = upload(site, user, split, **more)
    cells = [replace(c, p_infected=0.99 if c.label == INFECTED else 0.001) for c in drawn]
    cells[:missed] = [replace(c, label="uninfected", p_infected=0.001) for c in cells[:missed]]
    cells[-1] = replace(cells[-1], p_infected=doubt)
    found = Analysis(field.width, field.height, lab.bundle().name, tuple(cells), ())
    jobs.store_analysis(field, crops.open_picture(field), found, lab.bundle())
    return Field.objects.get(pk=field.pk)


def with_features(site, user, split="train", film="thin"):
    """The bundle suspects two of eight parasites and a healthy cell. The features tell all."""
    field, drawn = upload(site, user, split, red_cells=RED_CELLS, infected=PARASITES)
    bundle, places = bundles.configured(film), np.arange(len(drawn))
    healthy = "uninfected" if film == "thin" else "artefact"
    suspected = np.isin(places, [0, 1, PARASITES])
    scores = bundle.threshold * np.where(suspected, 1.2, 0.5)
    cells = [
        replace(cell, label=INFECTED if called else healthy, p_infected=score)
        for cell, called, score in zip(drawn, suspected, scores, strict=True)
    ]
    boxes = np.array([cell.box for cell in cells], float)
    noise = np.random.default_rng(Field.objects.count()).normal(0, 1, (len(cells), FEATURES))
    features = noise + 4 * (places < PARASITES)[:, None]
    found = Analysis(field.width, field.height, bundle.name, tuple(cells), (), film)
    candidates = Candidates(places, boxes, log_odds(scores), features)
    jobs.store_analysis(field, crops.open_picture(field), found, bundle, candidates=candidates)
    return Field.objects.get(pk=field.pk)


def teach(site, user, split="train", film="thin"):
    """Sign a slide in the ordinary way, deciding its suspects and its doubtful cells."""
    field = with_features(site, user, split, film)
    sign(field, user, range(PARASITES), dismissed=range(PARASITES, RED_CELLS - 4))
    return field


def mark(reading, user, field, name="checked", reason=""):
    lab.act(reading, user, "verdict", field=field.pk, name=name, reason=reason)


def sign(field, user, parasites, *, dismissed=(), is_checked=False):
    """Sign the field's slide with these cells as its parasites."""
    reading = readings.open_slide(field.slide, user)
    refs = [f"{field.pk}:{index}" for index in parasites]
    for batch in filter(None, [*([ref] for ref in refs[:3]), refs[3:]]):
        lab.act(reading, user, "label", cells=batch, name="infected")
    if others := [f"{field.pk}:{index}" for index in dismissed]:
        lab.act(
            reading,
            user,
            "label",
            cells=others,
            name="uninfected" if field.film == "thin" else "artefact",
        )
    lab.decide(reading, user)
    if refs:
        lab.act(reading, user, "species", species=["falciparum"])
    mark(reading, user, field, "checked" if is_checked else "accepted")
    return lab.sign(reading, user)


def checked(site, user, split="train", *, infected=0, **more):
    field = analysed(site, user, split, infected=infected, **more)
    sign(field, user, range(infected), is_checked=True)  # Parasites are drawn first.
    return Field.objects.get(pk=field.pk)


def check_next(site, user):
    reading = field_checks.open_next(site, user)
    mark(reading, user, reading.full_check.field)
    lab.sign(reading, user)
    return reading
