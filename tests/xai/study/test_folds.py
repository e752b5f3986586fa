import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diagnosis.training.data.single_cells import SingleCell
from xai.study.cells import Cells
from xai.study.folds import assign_folds, subset
from xai.study.recipe import StudyError


def cells_of(counts):
    """`counts` holds each patient's infected and uninfected cells."""
    rows = [
        (str(patient), infected)
        for patient, (sick, healthy) in enumerate(counts)
        for infected in [True] * sick + [False] * healthy
    ]
    files = [SingleCell(patient, infected, b"") for patient, infected in rows]
    return Cells(files, np.array([patient for patient, _ in rows]), 224, [])


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=5, max_size=14))
def test_with_enough_patients_each_lies_in_one_fold_and_each_fold_has_both_classes(counts):
    cells = cells_of(counts)
    if np.count_nonzero(counts, axis=0).min() < 5:
        with pytest.raises(StudyError, match="Too few patients"):
            assign_folds(cells, 5, 0)
        return
    fold_of = assign_folds(cells, 5, 0)
    assert len(set(zip(cells.patients, fold_of, strict=True))) == len(set(cells.patients))
    assert len(set(zip(fold_of, cells.infected, strict=True))) == 10


def test_too_few_patients_names_the_class_and_the_numbers():
    with pytest.raises(StudyError, match=r"have infected cells: 4, and a study of 5 folds needs 5"):
        assign_folds(cells_of([(50, 50)] * 4 + [(0, 50)] * 9), 5, 0)


def test_subsets_nest_and_keep_a_rare_class_in_every_fold():
    cells = cells_of([(1, 99)] * 5)
    fold_of = assign_folds(cells, 5, 0)
    small, large, whole = (subset(fold_of, cells.infected, size, 0) for size in (50, 200, 9999))
    assert set(small) < set(large) < set(whole) == set(range(500))
    assert (len(small), cells.infected[small].sum()) == (55, 5)
