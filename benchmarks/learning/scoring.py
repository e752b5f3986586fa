"""Scores what a site has in use on a lab's held-out photos, at the threshold that is live."""

from bisect import bisect_left
from collections import Counter
from dataclasses import replace

import numpy as np

from benchmarks.learning.lab import Photo
from diagnosis.analysis import bundles, deployments
from diagnosis.training.metrics.pairing import match
from diagnosis.vision.adapter import Adapter, decide_adapted
from diagnosis.vision.analysis import Analysis


class Scorer:
    """Runs the worker's own code outside the server, which takes each photo only once."""

    def __init__(self, site_id: int, film: str, photos: list[Photo]) -> None:
        self.site_id, self.film, self.photos, self.observed = site_id, film, photos, {}
        self.first_found = None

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
        analyses = [
            decide_adapted(analyser, adapter, *each)[0] for each in self.observed[bundle.name]
        ]
        counts = self._count(analyses, bundle.threshold)
        if self.first_found is None:
            self.first_found = counts["found"]
        scores = sorted({cell.p_infected for each in analyses for cell in each.cells}, reverse=True)
        level = bisect_left(
            scores, self.first_found, key=lambda score: self._count(analyses, score)["found"]
        )
        at_level = self._count(analyses, scores[level]) if level < len(scores) else {}
        return {
            "bundle": bundle.name,
            "adapter": stored and stored.name,
            **counts,
            # At the highest threshold that finds as many parasites as the site began with.
            "false_alarms_at_first_finds": at_level.get("false_alarms"),
        }

    def _count(self, analyses: list[Analysis], threshold: float) -> Counter[str]:
        counts = Counter()
        for photo, analysis in zip(self.photos, analyses, strict=True):
            boxes = [cell.box for cell in analysis.cells if cell.p_infected >= threshold]
            called = np.reshape(boxes, (-1, 4))
            right = match(photo.parasites, called)
            counts["fields"] += 1
            counts["found"] += int(right.sum())
            counts["parasites"] += len(photo.parasites)
            counts["false_alarms"] += int((~match(photo.difficult, called[~right])).sum())
            counts["healthy_cells"] += max(analysis.red_cells - len(photo.parasites), 0)
        return counts
