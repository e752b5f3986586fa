"""A labelled field's cells as the boxes that a site stores: whole pixels, one for each cell."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from statistics import median
from typing import TYPE_CHECKING

from django.conf import settings

from diagnosis.training.labels.fields import LabelledCell, LabelledField
from diagnosis.training.labels.hosts import precedence
from diagnosis.training.labels.problems import Fault
from diagnosis.vision.analysis import INFECTED, RED_CELL_LABELS, THICK, WHITE_CELL, Box

if TYPE_CHECKING:
    from diagnosis.vision.pipeline import Analyser

# Fewer red cells say little about the size of the rest.
LEAST_TO_MEASURE = 8
# On a thick film a white cell's nucleus is about this many parasites wide.
PARASITES_IN_A_WHITE_CELL = 3

# For each box, its label and stage.
Cells = dict[Box, tuple[str, str]]


class CellSizes:
    """A field's cell size: as given, else from its own boxes, else as the models measure it."""

    def __init__(self, fields: Sequence[LabelledField], given: float | None = None) -> None:
        self.fields, self.given = fields, given

    def on_thick_film(self, label: str) -> float:
        """A thick film has no red cells to go by, so go by the set's boxes round parasites."""
        if self.given:
            return self.given
        if size := self._parasite_size:
            return size * (PARASITES_IN_A_WHITE_CELL if label == WHITE_CELL else 1)
        raise Fault("The size of its cells could not be measured. Give it with --cell-size.")

    @cached_property
    def _parasite_size(self) -> float | None:
        cells = (cell for field in self.fields for cell in field.cells)
        return _typical_size((cell.box for cell in cells if cell.label == INFECTED), least=1)

    def of(self, labelled: LabelledField) -> float:
        boxed = (cell.box for cell in labelled.cells if cell.label in RED_CELL_LABELS)
        if size := self.given or _typical_size(boxed) or self._measured(labelled):
            return size
        raise Fault("The size of its cells could not be measured. Give it with --cell-size.")

    def _measured(self, labelled: LabelledField) -> float | None:
        cells = self._analyser.analyse_file(labelled.image.read_bytes()).cells
        return _typical_size(cell.box for cell in cells if cell.label in RED_CELL_LABELS)

    @cached_property
    def _analyser(self) -> "Analyser":
        # Slow to load, and only a set of points needs them.
        from diagnosis.vision.bundle import Bundle, BundleError, locate
        from diagnosis.vision.pipeline import Analyser

        try:
            return Analyser(Bundle.open(locate(settings.SMEARLAB_BUNDLE)))
        except BundleError as error:
            raise Fault(f"No bundle to measure its cells ({error}). Give --cell-size.") from error


def stored_cells(
    labelled: LabelledField, film: str, width: int, height: int, sizes: CellSizes
) -> Cells:
    red_cell = sizes.of(labelled) if film != THICK and any(map(_is_point, labelled.cells)) else 0
    cells: dict[Box, LabelledCell] = {}
    for cell in labelled.cells:
        x0, y0, x1, y1 = cell.box
        if _is_point(cell):
            radius = (red_cell or sizes.on_thick_film(cell.label)) / 2
            x0, y0, x1, y1 = x0 - radius, y0 - radius, x1 + radius, y1 + radius
        box = whole_box((x0, y0, x1, y1), width, height)
        cells[box] = max(cells.get(box, cell), cell, key=precedence)
    return {box: (cell.label, cell.stage) for box, cell in cells.items()}


def whole_box(box: Sequence[float], width: int, height: int) -> Box:
    """Round a box, and keep it inside the image and at least a pixel wide and high."""
    x0, y0 = min(max(round(box[0]), 0), width - 1), min(max(round(box[1]), 0), height - 1)
    return x0, y0, min(max(round(box[2]), x0 + 1), width), min(max(round(box[3]), y0 + 1), height)


def _is_point(cell: LabelledCell) -> bool:
    return cell.box[:2] == cell.box[2:]


def _typical_size(boxes: Iterable[Sequence[float]], least: int = LEAST_TO_MEASURE) -> float | None:
    sizes = [(x1 - x0 + y1 - y0) / 2 for x0, y0, x1, y1 in boxes if x1 > x0]
    return median(sizes) if len(sizes) >= least else None
