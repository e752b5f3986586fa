"""Pairs the boxes that were found with those that were labelled."""

import numpy as np
from scipy.optimize import linear_sum_assignment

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
