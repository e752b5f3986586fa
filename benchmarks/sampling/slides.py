"""Slides composed from real fields, whose parasites are thinned out or repeated."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from diagnosis.films import FILMS, Film
from diagnosis.training.labels.reading import read_fields
from diagnosis.training.metrics.pairing import boxes_of, match
from diagnosis.vision.analysis import INFECTED, WHITE_CELL, Analysis, Cell
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.pipeline import Analyser

REFERENCE_CELLS = {"thick": 200, "thin": 5000}


@dataclass(frozen=True)
class Photo:
    image: Path
    analysis: Analysis
    # For each cell: whether the set's labels agree that it is a parasite, or a white cell.
    is_right: tuple[bool, ...]

    def right(self, label: str) -> int:
        return sum(is_right and cell.label == label for cell, is_right in self.cells)

    @property
    def cells(self) -> list[tuple[Cell, bool]]:
        return list(zip(self.analysis.cells, self.is_right, strict=True))

    @property
    def reference(self) -> int:
        is_thick = self.analysis.film == "thick"
        return self.right(WHITE_CELL) if is_thick else self.analysis.red_cells


@cache
def analyser(film: str) -> Analyser:
    return Analyser(Bundle.open(STARTER / film if film == "thick" else STARTER))


def analyse(labels: Path, film: str) -> list[Photo]:
    photos = []
    for field in read_fields(labels):
        if film == "thick" and not field.white_cells_labelled:
            continue
        analysis = analyser(film).analyse_file(field.image.read_bytes())
        boxes = np.array([cell.box for cell in analysis.cells]).reshape(-1, 4)
        names = np.array([cell.label for cell in analysis.cells], object)
        is_right = np.zeros(len(boxes), bool)
        for name in (INFECTED, WHITE_CELL):
            is_right[names == name] = match(boxes_of(field, name), boxes[names == name])
        photos.append(Photo(field.image, analysis, tuple(is_right.tolist())))
    return photos


def compose(photos: list[Photo], per_ul: int, draw: np.random.Generator) -> list[Photo]:
    """A slide whose suspects hold about this density of parasites."""
    film = FILMS[photos[0].analysis.film]
    copies = per_ul / density(photos, film)
    slide: list[Photo] = []
    while sum(photo.reference for photo in slide) < REFERENCE_CELLS[film.name]:
        photo, cells = photos[draw.integers(len(photos))], []
        for cell, is_right in photo.cells:
            is_parasite = is_right and cell.label == INFECTED
            cells += [(cell, is_right)] * (draw.poisson(copies) if is_parasite else 1)
        analysis = replace(photo.analysis, cells=tuple(cell for cell, _ in cells), flags=())
        slide.append(Photo(photo.image, analysis, tuple(is_right for _, is_right in cells)))
    return slide


def density(photos: list[Photo], film: Film) -> float:
    """What a review of every tile would give."""
    parasites = sum(photo.right(INFECTED) for photo in photos)
    return film.assumed_per_ul * parasites / sum(photo.reference for photo in photos)
