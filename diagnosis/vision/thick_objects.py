"""Proposes a thick film's objects: its white cells, and the specks that may be parasites."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from diagnosis.vision.analysis import CLASSES, INFECTED, WHITE_CELL
from diagnosis.vision.arrays import Array, Boxes, Pixels
from diagnosis.vision.boxes import centres, contain, suppress
from diagnosis.vision.calibration import LEAST_DETECTOR_SCORE, raise_odds
from diagnosis.vision.crops import cut_cells, thick_crop_extents
from diagnosis.vision.detection import Detections, FlatField

# The detector has most say in a thick film, so a speck that scores less is hardly ever shown.
CANDIDATE_SCORE = 0.04
SAME_PARASITE_OVERLAP = 0.3
# A speck is a likely parasite from this detector score and this chance by the classifier.
LIKELY_SCORE, LIKELY_CHANCE = 0.2, 0.5
# The models learnt on fields with at most about this many of those.
USUAL_PARASITES = 30
MOST_CROWDING = 8
# Of the geometric mean of the detector's and the classifier's belief in a white cell. From
# the first it is counted, which gives validation fields as many as they have. From the second it
# is only shown.
COUNTED_BELIEF, SHOWN_BELIEF = 0.6, 0.4


@dataclass(frozen=True)
class ThickObjects:
    """The white cells come first. Boxes are in the flattened field."""

    boxes: Boxes
    # The parasite detector's.
    scores: Array
    # Those that are counted, and then those that only may be white cells.
    white_cells: int
    possible_white_cells: int


def find_thick_objects(
    field: FlatField, find_specks: Callable[[], Detections], look: Callable[[Pixels], Array]
) -> ThickObjects:
    """`find_specks` gives the parasite detector's boxes, and `look` the classifier's chances."""
    flat, white = field.pixels, field.cells
    crops = cut_cells(flat, white.boxes, thick_crop_extents(white.boxes))
    belief = np.sqrt(white.scores * look(crops)[:, CLASSES.index(WHITE_CELL)])
    counted, shown = (int((belief >= least).sum()) for least in (COUNTED_BELIEF, SHOWN_BELIEF))
    white = white[np.argsort(-belief, kind="stable")[:shown]]
    specks = find_specks()
    specks = specks[suppress(specks.boxes, specks.scores, SAME_PARASITE_OVERLAP)]
    # A large parasite can pass for a white cell. It stays one object, with both models' say.
    within = contain(_cores(white.boxes), centres(specks.boxes))
    scores = (within * specks.scores).max(1, initial=LEAST_DETECTOR_SCORE)
    free = specks[within.sum(0) == 0]
    boxes = np.vstack([white.boxes, free.boxes])
    return ThickObjects(boxes, np.concatenate([scores, free.scores]), counted, shown - counted)


def raise_in_crowds(scores: Array, probabilities: Array) -> Array:
    """Correct for the prior: among n times the usual parasites, a speck has n times the odds.

    Dirt can give the detector as many specks, so the classifier must agree. No score is lowered.
    """
    likely = (scores >= LIKELY_SCORE) & (probabilities[:, CLASSES.index(INFECTED)] >= LIKELY_CHANCE)
    return raise_odds(scores, np.clip(likely.sum() / USUAL_PARASITES, 1, MOST_CROWDING))


def _cores(boxes: Boxes) -> Boxes:
    """Each box shrunk to 70%, since a ring may lie in a corner beside a round nucleus."""
    return np.asarray(0.7 * boxes + 0.3 * np.tile(centres(boxes), 2))
