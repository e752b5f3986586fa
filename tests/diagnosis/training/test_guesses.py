from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from diagnosis.training.labels.fields import LabelledCell, LabelledField
from diagnosis.training.metrics.guesses import borne_out, count_guesses
from diagnosis.vision.suggestions import best_guesses


def test_only_a_parasite_gets_a_stage_and_only_a_clear_one():
    probabilities = np.eye(4)[[1, 1, 0, 2]]
    stages = np.array([[0, 0, 0.1, 0.9], [0.5, 0.5, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0]])
    assert list(best_guesses(probabilities, stages)) == [
        "gametocyte",
        "infected",
        "uninfected",
        "white_cell",
    ]
    assert best_guesses(probabilities, stages[:, :0])[0] == "infected"


def test_each_labelled_object_meets_its_own_guess():
    labels = [("infected", "ring"), ("artefact", ""), ("unsure", ""), ("uninfected", "")]
    boxes = np.array([(x, 0, x + 40, 40) for x in range(0, 500, 100)])
    cells = tuple(LabelledCell(tuple(box), *each) for box, each in zip(boxes, labels, strict=False))
    said = np.array(["white_cell", "ring", "ring", "schizont"], object)
    assert count_guesses(LabelledField(Path(), "", cells), boxes[[4, 3, 2, 0]], said) == {
        ("ring", "schizont"): 1,
        ("artefact", "not_found"): 1,
        ("uninfected", "ring"): 1,
    }


@pytest.mark.parametrize(
    ("labels", "suggested"),
    [
        ({"ring": 8, "trophozoite": 2}, ("ring",)),
        ({"ring": 9}, ()),
        ({"ring": 20, "uninfected": 6}, ()),
        ({"ring": 10, "infected": 50}, ("ring",)),
    ],
    ids=["mostly right", "too few", "on healthy cells", "labels with no stage"],
)
def test_a_guess_is_suggested_only_if_validation_bears_it_out(labels, suggested):
    assert borne_out(Counter({(label, "ring"): n for label, n in labels.items()})) == suggested
