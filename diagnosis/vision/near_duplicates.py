"""Tells whether two photos show the same cells, from where the cells lie.

The pattern survives a shift, turn, zoom, mirror, blur or change of light, and needs no pixels.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Boxes
from diagnosis.vision.boxes import centres, sizes

NEIGHBOURS = 6
# Fewer cells fit any other field's by chance.
LEAST_CELLS = 10
# The best-matching cells, from which the photos are lined up.
ANCHORS = 24
# In cell widths. Cells lie about one width apart, so few meet this closely by chance.
TOLERANCE = 0.1


@dataclass(frozen=True)
class CellPattern:
    # In cell widths.
    places: Array
    # Each cell's distances to its neighbours, as shares of their mean.
    signatures: Array

    @classmethod
    def of(cls, boxes: Boxes) -> "CellPattern":
        if len(boxes) < LEAST_CELLS:
            return cls(np.empty((0, 2), np.float32), np.empty((0, NEIGHBOURS), np.float32))
        places = (centres(boxes) / max(np.median(sizes(boxes)), 1)).astype(np.float32)
        distances = _nearest(places, places, NEIGHBOURS + 1)[0][:, 1:]
        return cls(places, distances / distances.mean(1, keepdims=True).clip(1e-6))

    def repeats(self, other: "CellPattern") -> bool:
        """Whether about half of the smaller field's cells, or more, are in the other one too."""
        fewest = min(len(self.places), len(other.places))
        if not fewest:
            return False
        differences, partners = _nearest(self.signatures, other.signatures, 1)
        anchors = differences[:, 0].argsort()[:ANCHORS]
        # The second term keeps small fields, whose chance matches vary most, from passing.
        needed = fewest / 3 + 2 * np.sqrt(fewest)
        return any(
            _shared(places, other.places, anchors, partners[anchors, 0]) >= needed
            for places in (self.places, self.places * np.array([-1, 1], np.float32))
        )


def _shared(ours: Array, theirs: Array, anchors: Array, partners: Array) -> int:
    """How many of their cells ours fall on, once lined up by the anchors that agree."""
    move, _ = cv2.estimateAffinePartial2D(
        ours[anchors], theirs[partners], ransacReprojThreshold=2 * TOLERANCE, maxIters=400
    )
    # Both are in cell widths, so a true fit changes the scale little.
    if move is None or not 0.8 < np.hypot(*move[0, :2]) < 1.25:
        return 0
    distances, partners = _nearest(cv2.transform(ours[None], move)[0], theirs, 1)
    # A fit to a few anchors drifts with distance from them, so it is redone on all that are near.
    near = distances[:, 0] < 3 * TOLERANCE
    if near.sum() < LEAST_CELLS:
        return 0
    move, _ = cv2.estimateAffinePartial2D(ours[near], theirs[partners[near, 0]], method=cv2.LMEDS)
    distances, partners = _nearest(cv2.transform(ours[None], move)[0], theirs, 1)
    return len(np.unique(partners[distances < TOLERANCE]))


def _nearest(rows: Array, among: Array, count: int) -> tuple[Array, Array]:
    """For each row, the distances to its `count` nearest, and their indices."""
    return cv2.batchDistance(rows, among, cv2.CV_32F, normType=cv2.NORM_L2, K=count)
