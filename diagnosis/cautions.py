"""Reasons to make a reviewer look at a field, other than a fault in its image."""

from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np

from diagnosis.flags import NEAR_DUPLICATE
from diagnosis.models import Analysis, Field, Slide
from diagnosis.review import rounds
from diagnosis.vision.constellation import Constellation
from diagnosis.vision.doubts import doubts


def note(analysis: Analysis, **kwargs: Any) -> None:
    analysis.cautions += doubts(analysis.unpack(), analysis.bundle.doubt_threshold)
    _look_for_twin(analysis)


def follow_move(field: Field, previous_slide: Slide, **kwargs: Any) -> None:
    """The field may repeat one on its new slide, and no longer repeats any on its old one."""
    left_behind = Analysis.objects.filter(field__slide=previous_slide).exclude(cautions=[])
    for analysis in left_behind:
        if any(caution.startswith(NEAR_DUPLICATE) for caution in analysis.cautions):
            _look_for_twin(analysis)
    for analysis in Analysis.objects.filter(field=field):
        _look_for_twin(analysis)
    for slide in Slide.objects.filter(pk__in=[previous_slide.pk, field.slide_id]):
        rounds.recount(slide)


def _look_for_twin(analysis: Analysis) -> None:
    ours = _constellation(analysis.cells)
    others = Analysis.objects.filter(field__slide=analysis.field.slide_id).exclude(pk=analysis.pk)
    cautions = [each for each in analysis.cautions if not each.startswith(NEAR_DUPLICATE)]
    rows = others.order_by("field__number").values_list("field__number", "pk", "created_at")
    for number, pk, created_at in rows:
        if ours.repeats(_stored_constellation(pk, created_at)):
            cautions.append(f"{NEAR_DUPLICATE}:{number}")
            break
    analysis.cautions = cautions
    analysis.save(update_fields=["cautions"])


@lru_cache(maxsize=256)
def _stored_constellation(pk: int, created_at: datetime) -> Constellation:
    """Cells never change. The time tells an analysis from an earlier one that had its id."""
    return _constellation(Analysis.objects.values_list("cells", flat=True).get(pk=pk))


def _constellation(cells: list[list[Any]]) -> Constellation:
    return Constellation.of(np.array([row[:4] for row in cells], float).reshape(-1, 4))
