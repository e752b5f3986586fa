"""What the models say about one field."""

from dataclasses import dataclass, field
from typing import Any

Box = tuple[int, int, int, int]

THIN, THICK = "thin", "thick"

INFECTED = "infected"
UNINFECTED = "uninfected"
WHITE_CELL = "white_cell"
ARTEFACT = "artefact"
RED_CELL_LABELS = (INFECTED, UNINFECTED)
# The classifier's outputs, in order. A parasite's stage follows them, if the bundle has learnt it.
CLASSES = (UNINFECTED, INFECTED, WHITE_CELL, ARTEFACT)
STAGES = ("ring", "trophozoite", "schizont", "gametocyte")
# A cell is disputed if one model is this sure that it is infected, and the other that it is not.
SURE, RULED_OUT = 0.8, 0.05


# Not frozen, which would take twice as long over the tens of thousands on a large slide.
@dataclass(slots=True)
class Cell:
    """One object in a field. `box` is x0, y0, x1, y1 in the upright, full-size image."""

    box: Box
    label: str
    p_infected: float
    # Each model's own belief that the cell is infected, before fusion. The classifier's is 0
    # for a cell that the prefilter spared it.
    detector_score: float
    classifier_score: float
    # What the classifier takes it for. That is a suggestion only where the bundle is good at it.
    suggestion: str = ""
    guess: str = field(default="", compare=False)

    def is_doubtful(self, doubt_threshold: float) -> bool:
        """Whether a person should see it, though it is no suspect."""
        return self.label != INFECTED and (
            self.p_infected >= doubt_threshold
            or (self.detector_score >= SURE and self.classifier_score <= RULED_OUT)
            or (self.classifier_score >= SURE and self.detector_score <= RULED_OUT)
        )


@dataclass(frozen=True)
class Analysis:
    width: int
    height: int
    bundle: str
    cells: tuple[Cell, ...]
    flags: tuple[str, ...]
    film: str = THIN
    # In a thick film, how many full-size pixels wide a typical white cell is.
    white_cell_width: int = field(default=0, compare=False)

    @property
    def red_cells(self) -> int:
        """The count of red cells, which a thick film has lysed."""
        return sum(cell.label in RED_CELL_LABELS for cell in self.cells if self.film == THIN)

    @property
    def white_cells(self) -> int:
        return sum(cell.label == WHITE_CELL for cell in self.cells)

    @property
    def infected(self) -> int:
        return sum(cell.label == INFECTED for cell in self.cells)

    def as_json(self) -> dict[str, Any]:
        """The published shape, shared by the command line and the API."""
        return {
            "width": self.width,
            "height": self.height,
            "bundle": self.bundle,
            "film": self.film,
            "red_cells": self.red_cells,
            "infected": self.infected,
            "white_cells": self.white_cells,
            "flags": list(self.flags),
            "cells": [
                {"box": list(cell.box), "label": cell.label, "p_infected": cell.p_infected}
                for cell in self.cells
            ],
        }
