"""Reasons to make a reviewer look at a field, other than a fault in its image."""

from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np

from diagnosis import rounds
from diagnosis.analysis.flags import NEAR_DUPLICATE
from diagnosis.models import Analysis, Field, Slide
from diagnosis.vision.analysis import THIN
from diagnosis.vision.doubts import LOW_CONFIDENCE, doubts
from diagnosis.vision.near_duplicates import CellPattern


def note(analysis: Analysis, **kwargs: Any) -> None:
    found = doubts(analysis.unpack(), analysis.bundle.doubt_threshold)
    # A thick film lists little but its suspects and doubtful specks, so their share says nothing.
    is_thin = analysis.bundle.film == THIN
    analysis.cautions += [doubt for doubt in found if is_thin or doubt != LOW_CONFIDENCE]
    _flag_near_duplicate(analysis)


def follow_move(field: Field, previous_slide: Slide, **kwargs: Any) -> None:
    """Look again for near duplicates on the slide that the field left, and on its new one."""
    left_behind = Analysis.objects.filter(field__slide=previous_slide).exclude(cautions=[])
    for analysis in left_behind:
        if any(caution.startswith(NEAR_DUPLICATE) for caution in analysis.cautions):
            _flag_near_duplicate(analysis)
    for analysis in Analysis.objects.filter(field=field):
        _flag_near_duplicate(analysis)
    for slide in Slide.objects.filter(pk__in=[previous_slide.pk, field.slide_id]):
        rounds.recount(slide)


def _flag_near_duplicate(analysis: Analysis) -> None:
    ours = _pattern(analysis.cells)
    others = Analysis.objects.filter(
        field__slide=analysis.field.slide_id, field__film=analysis.field.film
    ).exclude(pk=analysis.pk)
    cautions = [each for each in analysis.cautions if not each.startswith(NEAR_DUPLICATE)]
    rows = others.order_by("field__number").values_list("field__number", "pk", "created_at")
    for number, pk, created_at in rows:
        if ours.repeats(_stored_pattern(pk, created_at)):
            cautions.append(f"{NEAR_DUPLICATE}:{number}")
            break
    analysis.cautions = cautions
    analysis.save(update_fields=["cautions"])


@lru_cache(maxsize=256)
def _stored_pattern(pk: int, created_at: datetime) -> CellPattern:
    """Load a stored pattern once. The time tells it from an earlier one that had its id."""
    return _pattern(Analysis.objects.values_list("cells", flat=True).get(pk=pk))


def _pattern(cells: list[list[Any]]) -> CellPattern:
    return CellPattern.of(
        np.array([cell.box for cell in Analysis.read_rows(cells)], float).reshape(-1, 4)
    )
