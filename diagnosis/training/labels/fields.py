"""A labelled field, whatever file it was read from."""

from dataclasses import dataclass
from pathlib import Path

from diagnosis.vision.analysis import ARTEFACT, INFECTED, STAGES, UNINFECTED, WHITE_CELL

# A cell that its labeller could not call. It counts neither way.
UNSURE = "unsure"
CLASS_NAMES = {
    "red blood cell": UNINFECTED,
    "uninfected": UNINFECTED,
    "infected": INFECTED,
    "parasitized": INFECTED,
    **dict.fromkeys(STAGES, INFECTED),
    "leukocyte": WHITE_CELL,
    "white cell": WHITE_CELL,
    "platelet": ARTEFACT,
    "artefact": ARTEFACT,
    "difficult": UNSURE,
    "unsure": UNSURE,
}


class LabelError(ValueError):
    """A label file cannot be used, and the message says where and why."""


@dataclass(frozen=True)
class LabelledCell:
    """A cell at x0, y0, x1, y1 in the upright, full-size image. A point is a box of no size."""

    box: tuple[float, float, float, float]
    label: str
    stage: str = ""


@dataclass(frozen=True)
class LabelledField:
    image: Path
    # The file's name stands in where a set does not name its patients.
    patient: str
    cells: tuple[LabelledCell, ...]
    # Given where the red cells were counted but not all marked.
    red_cell_count: int | None = None
    # False where a set says that it has not marked this field's white cells.
    white_cells_labelled: bool = True

    @property
    def red_cells(self) -> int:
        if self.red_cell_count is not None:
            return self.red_cell_count
        return sum(cell.label in (INFECTED, UNINFECTED) for cell in self.cells)
