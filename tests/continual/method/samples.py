"""Made-up samples of reviewed cells, in which the first feature tells the parasites."""

import numpy as np

from continual.method.samples import CellSample, Decided, PatientTotals
from diagnosis.vision.adapter import COLOUR_FEATURES

FEATURES = 8 + COLOUR_FEATURES


def features_of(truth, rng, signal=4):
    features = rng.normal(0, 1, (len(truth), FEATURES))
    features[:, :8] += signal * np.asarray(truth)[:, None] / 2
    return features.astype(np.float16)


def sample(patients=4, parasites=10, apart=2.0, seed=0, signal=4, others=40):
    """The bundle scores parasites `apart` higher than the rest. Each patient has 1,000 cells."""
    rng, size = np.random.default_rng(seed), parasites + others
    truth = np.tile(np.arange(size) < parasites, patients)
    return CellSample(
        dict.fromkeys(range(patients), PatientTotals(parasites, 1000, 1000)),
        np.repeat(np.arange(patients), size),
        np.arange(len(truth)) + 1,
        np.where(truth, Decided.PARASITE, Decided.NO_PARASITE),
        rng.normal(apart * truth - 2, 1.5),
        features_of(truth, rng, signal),
        np.ones(len(truth)),
    )
