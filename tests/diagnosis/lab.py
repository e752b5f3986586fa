"""A lab's work in a few calls, through the real operations, with drawn fields.

The models' answer is the drawing's truth plus chosen false alarms, so these tests need no bundle.
"""

import itertools
import uuid
from dataclasses import replace

from diagnosis.analysis import crops, jobs
from diagnosis.films import THIN
from diagnosis.intake import photos
from diagnosis.models import BundleVersion, Field, Reading, Slide
from diagnosis.results import signing
from diagnosis.review import labelling, readings
from diagnosis.review.state import ReviewState
from diagnosis.vision.analysis import INFECTED, UNINFECTED, WHITE_CELL, Analysis, Cell
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field

_seeds = itertools.count(1000)


def photo(seed=None, **drawing) -> bytes:
    drawing = {"red_cells": 12, "cell_size": 24, **drawing}
    return encode(draw_field(next(_seeds) if seed is None else seed, **drawing).pixels)


def bundle(film="thin") -> BundleVersion:
    defaults = {"threshold": 0.5, "doubt_threshold": 0.2, "sensitivity": 0.8}
    name = "drawn-truth" if film == "thin" else f"drawn-truth-{film}"
    return BundleVersion.objects.get_or_create(name=name, film=film, defaults=defaults)[0]


def upload(site, user, slide="S1", patient="P1") -> Field:
    """A field that waits for the worker."""
    return photos.receive(site, user, patient=patient, slide=slide, data=photo()).field


def analysed_field(
    site, user, slide="S1", patient="P1", *, false_alarms=0, doubtful=0, flags=(), **drawing
) -> Field:
    drawn = draw_field(next(_seeds), **{"red_cells": 40, "cell_size": 24, **drawing})
    cells = [replace(c, p_infected=0.95 if c.label == INFECTED else 0.01) for c in drawn.cells]
    healthy = [index for index, cell in enumerate(cells) if cell.label == UNINFECTED]
    for index in healthy[:false_alarms]:
        cells[index] = replace(cells[index], label=INFECTED, p_infected=0.6)
    for index in healthy[false_alarms : false_alarms + doubtful]:
        cells[index] = replace(cells[index], p_infected=0.3)
    return store_drawing(site, user, drawn.pixels, cells, slide, patient, flags)


def store_drawing(site, user, pixels, cells, slide="S1", patient="P1", flags=()) -> Field:
    field = photos.receive(site, user, patient=patient, slide=slide, data=encode(pixels)).field
    found = Analysis(field.width, field.height, bundle().name, tuple(cells), tuple(flags))
    jobs.store_analysis(field, crops.open_picture(field), found, bundle())
    return Field.objects.get(pk=field.pk)


def thick_field(
    site, user, slide="S1", patient="P1", *, suspects=0, white_cells=4, score=0.97
) -> Field:
    """A field filed as a thick film, with boxes in a row on whatever the drawing shows there."""
    field = photos.receive(site, user, patient=patient, slide=slide, data=photo(red_cells=40)).field
    Field.objects.filter(pk=field.pk).update(film="thick")
    field.refresh_from_db()
    scores = {INFECTED: score, WHITE_CELL: 0.0}
    cells = tuple(
        Cell(
            (n % 12 * 12, n // 12 * 12, n % 12 * 12 + 10, n // 12 * 12 + 10),
            name,
            *[scores[name]] * 3,
        )
        for n, name in enumerate([INFECTED] * suspects + [WHITE_CELL] * white_cells)
    )
    found = Analysis(field.width, field.height, bundle("thick").name, cells, ())
    jobs.store_analysis(field, crops.open_picture(field), found, bundle("thick"))
    return Field.objects.get(pk=field.pk)


def analysed_slide(site, user, slide="S1", patient="P1", **drawing) -> Slide:
    return analysed_field(site, user, slide, patient, **drawing).slide


def fresh(reading) -> Reading:
    return Reading.objects.get(pk=reading.pk)


def state(reading) -> ReviewState:
    return ReviewState(fresh(reading))


def counts(reading):
    """The totals of the thin film's photos."""
    return state(reading).totals.in_photos(THIN)


def undecided(reading) -> list[str]:
    """The undecided cells' references, most likely first, even where practice hides them."""
    reading = fresh(reading)
    if reading.kind == Reading.Kind.PRACTICE:
        reading.kind = Reading.Kind.CROSS_CHECK
    cells = sorted(ReviewState(reading).undecided, key=lambda cell: -(cell.p_infected or 1))
    return [cell.ref for cell in cells]


def act(reading, user, type, **action) -> str:
    """Apply an action at the current version, and return its id."""
    key = uuid.uuid4().hex
    version = fresh(reading).version
    labelling.apply(reading, user, {"id": key, "version": version, "type": type, **action})
    return key


def decide(reading, user, parasites=0, species=("falciparum",)) -> None:
    """Confirm the most likely suspects one by one, and dismiss the others."""
    for ref in undecided(reading)[:parasites]:
        act(reading, user, "label", cells=[ref], name="infected")
    while rest := undecided(reading):
        act(reading, user, "dismiss", cells=rest)
    if parasites:
        act(reading, user, "species", species=list(species))


def as_seen(reading) -> dict:
    reading = fresh(reading)
    return {"version": reading.version, "revision": reading.slide.revision}


def sign(reading, user, **answers):
    return signing.sign(reading, user, **as_seen(reading), **{"gametocytes_seen": False, **answers})


def read(slide, user, parasites=0, species=("falciparum",), **answers):
    """Open, decide and sign. Returns the result, or None if another reader is needed."""
    reading = readings.open_slide(slide, user)
    decide(reading, user, parasites, species)
    return sign(reading, user, **answers)


def signed_result(site, reviewer, slide="S1", patient="P1", *, red_cells=40, infected=0):
    """Below the site's `minimum_cells` a slide with no parasite is inconclusive."""
    found = analysed_slide(site, reviewer, slide, patient, red_cells=red_cells, infected=infected)
    return read(found, reviewer, parasites=infected)
