"""Pairs the boxes that were found with those that were labelled."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from diagnosis.training.labels.fields import LabelledField
from diagnosis.vision.analysis import INFECTED, UNINFECTED
from diagnosis.vision.arrays import Array, Boxes
from diagnosis.vision.boxes import centres, contain


def pair_off(truth: Boxes, found: Boxes) -> tuple[Array, Array]:
    """Indices into `found` and into `truth`: one to one, with a centre inside the other."""
    near = contain(found, centres(truth)) | contain(truth, centres(found)).T
    distance = np.linalg.norm(centres(found)[:, None] - centres(truth)[None], axis=2)
    rows, columns = linear_sum_assignment(np.where(near, distance, 1e9))
    paired = near[rows, columns]
    return rows[paired], columns[paired]


def match(truth: Boxes, found: Boxes) -> Array:
    """Whether each found box is a true one."""
    return np.isin(np.arange(len(found)), pair_off(truth, found)[0])


def infected_cells(field: LabelledField, found: Boxes) -> Boxes:
    """One box for each infected cell, though a set may mark several parasites in one."""
    marks = boxes_of(field, INFECTED)
    if counts_red_cells(field) or not len(found):
        return marks
    distance = np.linalg.norm(centres(found)[:, None] - centres(marks)[None], axis=2)
    held = contain(found, centres(marks))
    hosts = np.where(
        held.any(0), np.where(held, distance, np.inf).argmin(0), -1 - np.arange(len(marks))
    )
    return np.asarray(marks[np.sort(np.unique(hosts, return_index=True)[1])])


def counts_red_cells(field: LabelledField) -> bool:
    """Whether the labels say how many healthy red cells there are."""
    return field.red_cell_count is not None or len(boxes_of(field, UNINFECTED)) > 0


def boxes_of(field: LabelledField, label: str) -> Boxes:
    return np.array([cell.box for cell in field.cells if cell.label == label]).reshape(-1, 4)
