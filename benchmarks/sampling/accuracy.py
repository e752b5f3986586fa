"""Many composed slides, each reviewed without fault through the product's own counting."""

import numpy as np

from benchmarks.sampling import slides
from diagnosis.films import FILMS
from diagnosis.models import Reading, Slide
from diagnosis.review.questions import NO, OPEN, YES, Candidate
from diagnosis.review.totals import FieldTotal, Totals
from diagnosis.vision.analysis import INFECTED, WHITE_CELL
from labsite.models import Site


def field_total(pk: int, photo: slides.Photo, answered: set[str]) -> FieldTotal:
    film, cells = photo.analysis.film, {INFECTED: [], WHITE_CELL: []}
    for index, (cell, is_right) in enumerate(photo.cells):
        if cell.label in cells:
            answer = (YES if is_right else NO) if f"{pk}:{index}" in answered else OPEN
            x0, y0, x1, y1 = cell.box
            looks = cell.p_infected, (x1 - x0) * (y1 - y0)
            cells[cell.label].append(Candidate(pk, index, answer, *looks))
    white = cells[WHITE_CELL] if film == "thick" else []
    reference = sum(each.answer != NO for each in white) if film == "thick" else photo.reference
    asexual = sum(each.answer == YES for each in cells[INFECTED])
    return FieldTotal(pk, "", film, reference, asexual, suspects=cells[INFECTED], white_cells=white)


def review(slide: list[slides.Photo], first_id: int) -> Totals:
    reading, answered = Reading(slide=Slide(site=Site())), set()
    while True:
        fields = [field_total(pk, photo, answered) for pk, photo in enumerate(slide, first_id)]
        totals = Totals(reading, fields)
        if not totals.undecided:
            return totals
        answered |= totals.undecided


def measure(photos: list[slides.Photo], per_ul: int, count: int) -> dict[str, object]:
    film, draw, rows = FILMS[photos[0].analysis.film], np.random.default_rng(per_ul), []
    for n in range(count):
        slide = slides.compose(photos, per_ul, draw)
        totals = review(slide, 1000 * n + 1)
        finding, questions = totals.finding, totals.questions[film]
        figures = (finding.per_ul, finding.per_ul_low, finding.per_ul_high)
        tiles = len(questions.suspects), len(questions.asked), len(totals.asked)
        rows.append((slides.density(slide, film), *(each or 0 for each in figures), *tiles))
    truth, found, low, high, suspects, asked, tiles = np.array(rows, float).T
    error = abs(found - truth) / np.maximum(truth, 1)
    return {
        "suspects": round(np.median(suspects)),
        "judged": f"{np.median(asked):.0f} ({np.quantile(asked, 0.9):.0f})",
        "with white cells": round(np.median(tiles)),
        "within 25%": f"{np.mean(error <= 0.25):.0%}",
        "within 15%": f"{np.mean(error <= 0.15):.0%}",
        "bias": f"{found.sum() / truth.sum() - 1:+.1%}",
        "in the interval": f"{np.mean((low <= truth) & (truth <= high)):.0%}",
        "missed": f"{np.mean((found == 0) & (truth > 0)):.0%}",
    }
