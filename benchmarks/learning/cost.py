"""Measures the processor time of fitting an adapter, and of using one on each photo.

    python -m benchmarks.learning.cost PHOTO...

The fit is on made-up features.
"""

import sys
import time
from pathlib import Path

import numpy as np

from continual.method import adapter_fitting
from continual.method.samples import CellSample, Decided, PatientTotals
from diagnosis.vision.adapter import Adapter, Candidates, decide_adapted
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.pipeline import Analyser

DECISIONS, PATIENTS = 100_000, 500


def time_fit(width: int) -> Adapter:
    rng, rows = np.random.default_rng(0), np.arange(DECISIONS)
    truth = rng.random(DECISIONS) < 0.3
    features = rng.standard_normal((DECISIONS, width), np.float32) + 0.2 * truth[:, None]
    counts = np.bincount(rows[truth] % PATIENTS)
    sample = CellSample(
        {patient: PatientTotals(int(count), 2000, 2000) for patient, count in enumerate(counts)},
        rows % PATIENTS,
        rows + 1,
        np.where(truth, Decided.PARASITE, Decided.NO_PARASITE),
        rng.normal(2.0 * truth - 2, 1.5),
        features.astype(np.float16),
    )
    started = time.process_time()
    fit = adapter_fitting.fit(sample, -2)
    print(f"Fitting on {DECISIONS:,} decisions: {time.process_time() - started:.1f} s")
    return fit.adapter


def main() -> None:
    analyser, photos = Analyser(Bundle.open(STARTER), 1), [Path(name) for name in sys.argv[1:]]
    _, seen = analyser.observe_file(photos[0].read_bytes())
    adapter = time_fit(Candidates.of(seen, analyser.bundle.calibration).features.shape[1])
    plain = adapted = 0.0
    for photo in photos:
        started = time.process_time()
        picture, seen = analyser.observe_file(photo.read_bytes())
        observed = time.process_time()
        analyser.decide(picture, seen)
        decided = time.process_time()
        decide_adapted(analyser, adapter, picture, seen)
        plain += decided - started
        adapted += observed - started + time.process_time() - decided
    print(f"A photo: {1000 * plain / len(photos):.0f} ms, and {adapted / plain - 1:+.1%} adapted")


if __name__ == "__main__":
    main()
