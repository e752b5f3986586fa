"""Boxes the red cells of fields whose labels mark only the parasites, or nothing."""

from dataclasses import replace

import numpy as np

from diagnosis.training.data.scenes import UNBOXED
from diagnosis.training.labels.fields import UNSURE, LabelledCell
from diagnosis.vision.analysis import ARTEFACT, INFECTED, UNINFECTED, WHITE_CELL
from diagnosis.vision.arrays import Array, Boxes
from diagnosis.vision.boxes import centres, contain
from diagnosis.vision.bundle import Design
from diagnosis.vision.crops import cut_cells
from diagnosis.vision.detection import NoCells, find_cells
from diagnosis.vision.images import Picture
from diagnosis.vision.prefilter import MOST_DENSITY, stain
from diagnosis.vision.runtime import Graph

# In cell widths: the box of a parasite that lies in no cell that was found.
LEAST_PARASITE_BOX = 0.7


class CellBoxer:
    """Adds a cell detector's boxes to a field's labels. The added labels are model-labelled."""

    def __init__(self, detector: Graph, design: Design) -> None:
        self.detector, self.design = detector, design

    def __call__(
        self, picture: Picture, marked: tuple[LabelledCell, ...]
    ) -> tuple[tuple[LabelledCell, ...], float] | None:
        """The field's cells and their typical width, or None if no cell is found."""
        try:
            field = find_cells(self.detector, picture, self.design.all_cells_size)
        except NoCells:
            return None
        _, density = stain(cut_cells(field.pixels, field.cells.boxes))
        # What is dark all over may be a white cell or dirt, so it is only known to be no parasite.
        labels = np.where(density < MOST_DENSITY, UNINFECTED, UNBOXED)
        size = field.cell_size / picture.scale
        return add_marks(field.to_image(field.cells.boxes), labels, marked, size), size


def add_marks(
    boxes: Boxes, labels: Array, marked: tuple[LabelledCell, ...], size: float
) -> tuple[LabelledCell, ...]:
    """The found cells, each with the label of the mark that lies in it, and the other marks."""
    cells: list[LabelledCell | None] = [
        LabelledCell(tuple(box), label)
        for box, label in zip(boxes.tolist(), labels.tolist(), strict=True)
    ]
    # Parasites come last, so that no other mark in the same cell hides one.
    for mark in sorted(marked, key=lambda mark: mark.label == INFECTED):
        middle = centres(np.array([mark.box]))
        holders = np.flatnonzero(contain(boxes, middle)[:, 0])
        holders = holders[np.argsort(np.hypot(*(centres(boxes[holders]) - middle).T))]
        if mark.label == WHITE_CELL:
            for index in np.flatnonzero(contain(np.array([mark.box]), centres(boxes))[0]):
                cells[index] = None
            cells.append(mark)
        elif not len(holders):
            cells.append(mark if mark.label == ARTEFACT else _widened(mark, size))
        elif mark.label != ARTEFACT:
            for index in holders[1:]:
                if (cell := cells[index]) and cell.label != INFECTED:
                    cells[index] = replace(cell, label=UNSURE)
            cells[holders[0]] = replace(mark, box=tuple(boxes[holders[0]].tolist()))
    return tuple(cell for cell in cells if cell)


def _widened(mark: LabelledCell, size: float) -> LabelledCell:
    box = np.array(mark.box)
    middle, reach = (
        centres(box[None])[0],
        np.maximum(box[2:] - box[:2], LEAST_PARASITE_BOX * size) / 2,
    )
    return replace(mark, box=tuple(np.concatenate([middle - reach, middle + reach]).tolist()))
