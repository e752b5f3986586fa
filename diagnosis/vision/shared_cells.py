"""Decides which of two overlapping photos counts each cell that they share.

Every cell counts in the photo with the best view of it. That is one order over all of a slide's
photos, so deciding pair by pair leaves each cell in exactly one, whatever order they came in.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Boxes
from diagnosis.vision.boxes import centres
from diagnosis.vision.landmarks import transform

# In cell widths. Twins' centres may lie this far apart, since an edge may cut one in half.
TWIN_DISTANCE = 0.5
# A cell is whole if its centre lies this far inside the lit area.
WHOLE_DEPTH = 0.55
SAME_DEPTH = 0.05
# How clearly a photo shows a cell.
UNSEEN, CUT, WHOLE = range(3)


@dataclass(frozen=True)
class View:
    """One photo's cells. A sound image comes first, then a whole cell, and then `rank`."""

    boxes: Boxes
    outline: Array
    soundness: int
    rank: tuple[int, ...]


def left_out(ours: View, theirs: View, matrix: Array) -> tuple[Array, Array]:
    """Mark the cells of each photo that count in the other. `matrix` leads from ours to theirs.

    A cell with no twin is left out too: the better view looked at that place and saw nothing.
    """
    own = [_clarity(view) for view in (ours, theirs)]
    there = _clarity_elsewhere(ours, theirs, matrix)
    here = _clarity_elsewhere(theirs, ours, np.linalg.inv(matrix))
    first, second = twins(ours.boxes, theirs.boxes, matrix, np.arange(len(ours.boxes)))
    there[first], here[second] = own[1][second], own[0][first]
    return _beaten(ours, own[0], theirs, there), _beaten(theirs, own[1], ours, here)


def twins(ours: Boxes, theirs: Boxes, matrix: Array, which: Array) -> tuple[Array, Array]:
    """Pair our boxes at `which` with theirs, as indices. Twins are each other's nearest."""
    from scipy.spatial import KDTree  # Slow to import, and most pages never get here.

    if not (len(which) and len(theirs)):
        return np.empty(0, int), np.empty(0, int)
    ours = move_boxes(ours, matrix)
    # With its width as a third coordinate, a parasite is not taken for the white cell under it.
    here, there = (np.column_stack([centres(each), _widths(each) / 2]) for each in (ours, theirs))
    distances, nearest = KDTree(there, balanced_tree=False).query(here[which])
    near = distances < TWIN_DISTANCE * np.maximum(_widths(ours[which]), _widths(theirs[nearest]))
    first, second = which[near], nearest[near]
    mutual = KDTree(here, balanced_tree=False).query(there[second])[1] == first
    return first[mutual], second[mutual]


def move_boxes(boxes: Boxes, matrix: Array) -> Boxes:
    """Move and zoom boxes into another photo. They stay upright."""
    middles = transform(centres(boxes), matrix)
    reach = (boxes[:, 2:] - boxes[:, :2]) / 2 * np.hypot(*matrix[0, :2])
    return np.hstack([middles - reach, middles + reach])


def depths(points: Array, outline: Array) -> Array:
    """How far each point lies inside a convex outline. It is negative outside."""
    edges = np.roll(outline, -1, axis=0) - outline
    turning = np.sign(cv2.contourArea(outline.astype(np.float32), oriented=True))
    inward = turning * edges[:, ::-1] * (-1, 1) / np.hypot(*edges.T)[:, None]
    return np.asarray((points @ inward.T - (outline * inward).sum(1)).min(1))


def _widths(boxes: Boxes) -> Array:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).max(1))


def depths_in_widths(boxes: Boxes, outline: Array) -> Array:
    return np.asarray(depths(centres(boxes), outline) / _widths(boxes).clip(1))


def _clarity(view: View) -> Array:
    return np.where(depths_in_widths(view.boxes, view.outline) > WHOLE_DEPTH, WHOLE, CUT)


def _clarity_elsewhere(view: View, other: View, matrix: Array) -> Array:
    """How the other photo shows the place of each cell. With less of a cut cell, it may miss it."""
    own = depths_in_widths(view.boxes, view.outline)
    depth = depths_in_widths(move_boxes(view.boxes, matrix), other.outline)
    return np.select([depth > WHOLE_DEPTH, depth > own - SAME_DEPTH], [WHOLE, CUT], UNSEEN)


def _beaten(view: View, clarity: Array, other: View, other_clarity: Array) -> Array:
    if view.soundness != other.soundness:
        return (other_clarity > UNSEEN) & (other.soundness > view.soundness)
    return np.asarray(other_clarity + 0.5 * (other.rank > view.rank) > clarity)
