"""Scores what a site has in use on a lab's held-out photos, at the threshold that is live."""

from collections import Counter
from dataclasses import replace

import numpy as np

from benchmarks.learning.lab import Photo
from diagnosis.analysis import bundles, deployments
from diagnosis.training.metrics.pairing import match
from diagnosis.vision.adapter import Adapter, decide_adapted
from diagnosis.vision.analysis import INFECTED


class Scorer:
    """Runs the worker's own code outside the server, which takes each photo only once."""

    def __init__(self, site_id: int, film: str, photos: list[Photo]) -> None:
        self.site_id, self.film, self.photos, self.observed = site_id, film, photos, {}

    def score(self) -> dict[str, int | str | None]:
        bundle, stored = deployments.serving(self.site_id, self.film)
        analyser = bundles.analyser(bundle)
        if bundle.name not in self.observed:
            seen = (analyser.observe_file(photo.path.read_bytes()) for photo in self.photos)
            # Only a picture's size is needed from here on.
            self.observed[bundle.name] = [
                (replace(p, pixels=p.pixels[:1, :1].copy()), s) for p, s in seen
            ]
        adapter = Adapter.from_json(stored.parameters) if stored else None
        counts = Counter()
        for photo, observed in zip(self.photos, self.observed[bundle.name], strict=True):
            analysis, _ = decide_adapted(analyser, adapter, *observed)
            called = np.reshape([c.box for c in analysis.cells if c.label == INFECTED], (-1, 4))
            right = match(photo.parasites, called)
            counts["fields"] += 1
            counts["found"] += int(right.sum())
            counts["parasites"] += len(photo.parasites)
            counts["false_alarms"] += int((~match(photo.difficult, called[~right])).sum())
            counts["healthy_cells"] += max(analysis.red_cells - len(photo.parasites), 0)
        return {"bundle": bundle.name, "adapter": stored and stored.name, **counts}
