"""What the classifier takes an object for, down to a parasite's stage."""

import numpy as np

from diagnosis.vision.analysis import ARTEFACT, CLASSES, INFECTED, STAGES, WHITE_CELL
from diagnosis.vision.arrays import Array

# What a bundle may suggest to a reviewer, if validation bears it out.
SUGGESTIONS = (*STAGES, WHITE_CELL, ARTEFACT)
LEAST_STAGE_PROBABILITY = 0.7


def best_guesses(probabilities: Array, stage_probabilities: Array) -> Array:
    """The likeliest of CLASSES. A parasite goes by its stage, where that is clear."""
    guesses = np.array(CLASSES, object)[probabilities.argmax(1)]
    cells, stages = np.nonzero(stage_probabilities >= LEAST_STAGE_PROBABILITY)
    infected = guesses[cells] == INFECTED
    guesses[cells[infected]] = np.array(STAGES)[stages[infected]]
    return guesses
