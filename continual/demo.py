"""Gives a demo site a history to learn from, so that its Learning page has something to show.

Nothing is made up but the pictures. Slides from a lab with a dirty stain go through the real
worker and are signed by the drawing's truth. The adapter is fitted on the first few, and the page
measures it on the rest.
"""

from functools import partial
from itertools import count, islice
from typing import Any

import cv2
import numpy as np
from django.db import transaction
from django.db.models import QuerySet

from continual import adapters
from diagnosis import codes, demo
from diagnosis.intake import photos
from diagnosis.models import Field, Slide
from diagnosis.results import delivery
from diagnosis.review import readings
from diagnosis.vision.analysis import INFECTED, THIN, UNINFECTED
from diagnosis.vision.boxes import centres, contain
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import DrawnField, draw_field
from labsite.models import Site, User

PREFIX = "DEMO-L"
SLIDES_BEFORE, SLIDES_AFTER = 4, 3
# Under 5%, so that these slides do not fill the demo's list of urgent results.
RED_CELLS, PARASITES, DEPOSITS = 320, 14, 8
# In optical density. The starter takes a red-brown ring of dried stain for a parasite.
DEPOSIT = np.array([0.2, 0.7, 0.6])


def start(site: Site, user: User, **kwargs: Any) -> None:
    if not _slides(site).exists():
        _upload(site, user, range(SLIDES_BEFORE))


def on_analysis(field: Field, **kwargs: Any) -> None:
    if field.site.is_demo and field.slide.code == _code(_number(field.slide)):
        transaction.on_commit(partial(_advance, field.pk), robust=True)


def _advance(field_id: int) -> None:
    field = Field.objects.select_related("analysis", "slide", "site").get(pk=field_id)
    site, user = field.site, field.uploaded_by
    if user is None or field.slide.result_id:
        return
    _review(field, user)
    if _slides(site).count() == _slides(site).exclude(result=None).count() == SLIDES_BEFORE:
        adapters.refit_now(site)
        _upload(site, user, range(SLIDES_BEFORE, SLIDES_BEFORE + SLIDES_AFTER))


def _review(field: Field, user: User) -> None:
    """Label as a reviewer who is always right would: the gallery, and any parasite outside it."""
    drawn, cells = _draw(_number(field.slide)), field.analysis.model_cells
    parasites = centres(np.array([cell.box for cell in drawn.cells if cell.label == INFECTED]))
    is_infected = contain(np.array([cell.box for cell in cells]), parasites).sum(1) > 0
    doubt = field.analysis.bundle.doubt_threshold
    reading = readings.open_slide(field.slide, user)
    healthy = []
    for index, cell in enumerate(cells):
        if is_infected[index]:
            demo.act(reading, user, type="label", cells=[f"{field.pk}:{index}"], name=INFECTED)
        elif cell.p_infected >= doubt:
            healthy.append(f"{field.pk}:{index}")
    if healthy:
        demo.act(reading, user, type="label", cells=healthy, name=UNINFECTED)
    demo.act(reading, user, type="verdict", field=field.pk, name="accepted")
    demo.act(reading, user, type="species", species=["falciparum"])
    if result := demo.sign(reading, user):
        delivery.mark_delivered(field.site, user, [result.pk])


def _upload(site: Site, user: User, numbers: range) -> None:
    # Test patients are never learnt from.
    patients = (f"{PREFIX}P{number:02}" for number in count(1))
    learnt_from = (code for code in patients if codes.split_for(site.code, code) == "train")
    chosen = islice(learnt_from, numbers.start, None)
    # All are registered first, so that the worker cannot take the first few for the whole batch.
    with transaction.atomic():
        slides = [demo.register(site, user, next(chosen), _code(number)) for number in numbers]
    for number, slide in zip(numbers, slides, strict=True):
        data = encode(_draw(number).pixels)
        photos.receive(
            site, user, patient=slide.patient.code, slide=slide.code, data=data, film=THIN
        )


def _draw(number: int) -> DrawnField:
    drawn = draw_field(9000 + number, red_cells=RED_CELLS, infected=PARASITES)
    healthy = np.array([cell.box for cell in drawn.cells if cell.label == UNINFECTED])
    marks = np.zeros(drawn.pixels.shape[:2], np.float32)
    for x, y in centres(healthy[:DEPOSITS]).astype(int).tolist():
        cv2.circle(marks, (x, y), 6, 0.6, 2)
        cv2.circle(marks, (x + 5, y), 3, 1, cv2.FILLED)
    dirt = np.exp(-cv2.GaussianBlur(marks, (0, 0), 0.8)[..., None] * DEPOSIT)
    return DrawnField((drawn.pixels * dirt).astype(np.uint8), drawn.cells)


def _slides(site: Site) -> QuerySet[Slide]:
    return Slide.objects.filter(site=site, code__startswith=PREFIX)


def _code(number: int) -> str:
    return f"{PREFIX}{number + 1}"


def _number(slide: Slide) -> int:
    digit = slide.code.removeprefix(PREFIX)
    return int(digit) - 1 if digit in set("123456789") else 0
