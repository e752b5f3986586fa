"""Divides the cells by patient, so that no model is scored on a patient whom it has seen."""

import math

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from diagnosis.vision.arrays import Array
from xai.study.cells import PATIENT_ADVICE, Cells
from xai.study.recipe import StudyError

CLASS_NAMES = {True: "infected", False: "uninfected"}


def require_patients(cells: Cells, least: int, purpose: str) -> None:
    for infected, name in CLASS_NAMES.items():
        count = len(set(cells.patients[cells.infected == infected]))
        if count < least:
            raise StudyError(
                f"Too few patients have {name} cells: {count}, and {purpose} needs {least}. "
                f"If there are more, {PATIENT_ADVICE}"
            )


def assign_folds(cells: Cells, folds: int, seed: int) -> Array:
    """The fold that holds each cell out."""
    require_patients(cells, folds, f"a study of {folds} folds")
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    fold_of = np.empty(len(cells), int)
    for fold, (_, held) in enumerate(splitter.split(fold_of, cells.infected, cells.patients)):
        fold_of[held] = fold
        for infected, name in CLASS_NAMES.items():
            if infected not in cells.infected[held]:
                raise StudyError(
                    f"Too few patients have {name} cells: fold {fold + 1} got none. "
                    "Add patients, or use fewer folds."
                )
    return fold_of


def subset(fold_of: Array, infected: Array, size: int | None, seed: int) -> Array:
    """About `size` cells, from each fold and class. A smaller subset lies within a larger one."""
    order = np.random.default_rng(seed).permutation(len(fold_of))
    strata = (2 * fold_of + infected)[order]
    share = size / len(order) if size else 1
    groups = [order[strata == stratum] for stratum in np.unique(strata)]
    return np.sort(np.concatenate([group[: math.ceil(share * len(group))] for group in groups]))
