"""How faithful each method's maps are, and how far they hold when the cell is corrupted.

Only infected cells are explained. An uninfected one holds nothing for a map to point at.
"""

from functools import partial

import numpy as np
from scipy.special import expit
from tqdm import tqdm

from diagnosis.vision.arrays import Array, Pixels
from xai.attribution.attribute import attribute
from xai.attribution.maps import stability
from xai.attribution.methods import METHODS, Cost
from xai.attribution.subject import Subject, cam_layer
from xai.faithfulness import area, curves, random_curves, ranked_patches
from xai.study.candidates import Candidate
from xai.study.metrics import Figures, t_interval
from xai.study.networks import as_images
from xai.study.recipe import Samples
from xai.study.robustness import by_corruption, versions

RANDOM = "random"
INFECTED_LOGIT = 1
SHAP_BACKGROUND = 16


def explanations(candidate: Candidate, sample: Array, samples: Samples) -> Figures:
    cost = Cost(samples.integration_steps, samples.shap_samples, samples.score_cam_channels)
    work = candidate.work.part("explanations", vars(cost), samples.curve_steps)
    cells = [
        work.json(str(index), partial(_explain, candidate, index, cost, samples.curve_steps))
        for index in tqdm(sample.tolist(), "cells", leave=False, disable=None)
    ]
    traced = {
        name: np.array([cell["curves"][name] for cell in cells]) for name in (*METHODS, RANDOM)
    }
    # Insertion's area less deletion's, for each cell.
    gaps = {name: area(both[:, 0]) - area(both[:, 1]) for name, both in traced.items()}
    figures = {name: _mean_curves(both) for name, both in traced.items()}
    for method in METHODS:
        correlations = np.array([cell["stability"][method] for cell in cells])
        figures[method] |= {
            "gain_over_random": t_interval(gaps[method] - gaps[RANDOM], -2, 2),
            "stability": t_interval(correlations.mean(1), -1, 1),
            "stability_by_level": by_corruption(correlations.mean(0)),
        }
    return {"cells": len(sample), "methods": figures}


def _mean_curves(both: Array) -> Figures:
    insertion, deletion = both.mean(0)
    return {
        "insertion": insertion.tolist(),
        "deletion": deletion.tolist(),
        "insertion_area": float(area(insertion)),
        "deletion_area": float(area(deletion)),
    }


def _explain(candidate: Candidate, index: int, cost: Cost, steps: int) -> Figures:
    fold, side = int(candidate.fold_of[index]), candidate.model.side
    network, rng = candidate.network(fold), np.random.default_rng([candidate.seed, index])
    pictures = versions(candidate.cells, index, side, candidate.seed)
    clean = pictures[0]
    # The mean of a cell cut out on black is darker than the cell. The median is its own colour.
    blank = np.full_like(clean, np.median(clean, axis=(0, 1)))
    seen = rng.choice(candidate.training_cells(fold), SHAP_BACKGROUND)
    subject = Subject(
        network,
        # At 224 px this is the last stage, as in the paper. At 64 px that one is 2×2.
        cam_layer(network.backbone, side, least_grid=min(side // 16, 7)),
        baseline=as_images(blank[None], network)[0],
        background=as_images(candidate.inputs(candidate.cells)[seen], network),
    )

    def confidence(batch: Pixels) -> Array:
        return np.asarray(expit(network.margins(network.features(batch))))

    traced = {RANDOM: random_curves(confidence, clean, blank, rng, steps).tolist()}
    correlations = {}
    for method in METHODS:
        first, *rest = attribute(
            method, subject, as_images(pictures, network), INFECTED_LOGIT, cost
        )
        order = ranked_patches(first, rng)
        traced[method] = curves(confidence, clean, blank, order, steps).tolist()
        correlations[method] = [stability(first, other) for other in rest]
    return {"curves": traced, "stability": correlations}
