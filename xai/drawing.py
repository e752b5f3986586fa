"""Draws one queued map, from the crop and the classifier that made the stored call."""

from functools import lru_cache

import numpy as np

from diagnosis import storage
from diagnosis.analysis import bundles
from diagnosis.models import Analysis, BundleVersion, Field
from diagnosis.vision.boxes import overlaps
from diagnosis.vision.bundle import BundleError
from diagnosis.vision.calibration import classified
from diagnosis.vision.images import ImageError
from diagnosis.vision.pipeline import Analyser, Observation
from xai import png
from xai.attribution.heat import Heatmaps, healthy_crops
from xai.jobs import Undrawable, available_methods, store
from xai.models import Explanation

Failure = Explanation.Failure

# Arithmetic differs a little between machines. More than this is another call.
SCORE_TOLERANCE = 0.02
LEAST_OVERLAP = 0.9


def draw(row: Explanation) -> None:
    if row.method not in available_methods():  # It was queued before the extra was removed.
        raise Undrawable(Failure.NO_EXTRA)
    analysis = Analysis.objects.select_related("field", "bundle").filter(pk=row.analysis_id).first()
    if analysis is None:  # Its patient has just been erased.
        return
    try:
        heatmaps = _heatmaps(analysis.bundle)
    except (OSError, BundleError) as error:
        raise Undrawable(Failure.BUNDLE) from error
    try:
        seen = _observe(analysis.field, analysis.bundle)
    except (OSError, ImageError) as error:
        raise Undrawable(Failure.FILE) from error

    cell = analysis.model_cells[row.cell]
    likeness = overlaps(np.array([cell.box]), seen.boxes.round())[0]
    if likeness.max(initial=0) < LEAST_OVERLAP:
        raise Undrawable(Failure.CHANGED)
    crop, square = seen.crops[likeness.argmax()], seen.squares[likeness.argmax()]
    drawn = heatmaps.draw(row.method, crop, healthy_crops(seen))
    # A cell that the prefilter passed has no stored score to compare with.
    spared = not (cell.classifier_score or classified(seen.probabilities)[likeness.argmax()])
    if not spared and abs(drawn.score - cell.classifier_score) > SCORE_TOLERANCE:
        raise Undrawable(Failure.CHANGED)

    store(
        row,
        heat=png.encode(drawn.levels),
        square=square.round(1).tolist(),
        stability=round(drawn.stability, 3),
        classifier_score=round(drawn.score, 4),
    )


@lru_cache(maxsize=2)
def _heatmaps(version: BundleVersion) -> Heatmaps:
    return Heatmaps(Analyser(bundles.open_version(version), threads=1))


@lru_cache(maxsize=8)
def _observe(field: Field, version: BundleVersion) -> Observation:
    """A crop depends on the whole field's light and scale, so the field is analysed again."""
    return _heatmaps(version).analyser.observe_file(storage.read(field.image.name))[1]
