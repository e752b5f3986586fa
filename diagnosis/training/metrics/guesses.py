"""Measures the classifier's guesses against labels, and so decides which it may suggest."""

from collections import Counter

import numpy as np

from diagnosis.training.labels.fields import UNSURE, LabelledField
from diagnosis.training.metrics.pairing import pair_off
from diagnosis.vision.analysis import INFECTED, STAGES
from diagnosis.vision.arrays import Array, Boxes
from diagnosis.vision.suggestions import SUGGESTIONS

# How often each label met each guess.
Guesses = Counter[tuple[str, str]]

NOT_FOUND = "not_found"
LEAST_GUESSES = 10
LEAST_RIGHT_SHARE = 0.8


def count_guesses(field: LabelledField, boxes: Boxes, said: Array) -> Guesses:
    cells = [cell for cell in field.cells if cell.label != UNSURE]
    guesses = np.full(len(cells), NOT_FOUND, object)
    found, labelled = pair_off(np.array([cell.box for cell in cells]).reshape(-1, 4), boxes)
    guesses[labelled] = said[found]
    return Counter(zip((cell.stage or cell.label for cell in cells), guesses, strict=True))


def borne_out(guesses: Guesses) -> tuple[str, ...]:
    """The suggestions that were made often enough to judge, and were mostly right."""

    def holds(guess: str) -> bool:
        # A parasite of no stated stage says nothing about a guess at its stage.
        moot = INFECTED if guess in STAGES else None
        made = sum(n for (label, said), n in guesses.items() if said == guess and label != moot)
        return made >= LEAST_GUESSES and guesses[guess, guess] >= LEAST_RIGHT_SHARE * made

    return tuple(filter(holds, SUGGESTIONS))
