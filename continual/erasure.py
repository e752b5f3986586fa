"""Cancels a run that holds an erased patient's photos. `adapters` refits without them."""

from typing import Any

from continual import runs
from diagnosis.models import Field, Slide
from labsite.models import User


def cancel_run(slides: list[Slide], actor: User | None, **kwargs: Any) -> None:
    """Any signed field may be one that the run trains on, fits an adapter on or is judged by."""
    known = [slide for slide in slides if slide.result_id or slide.state == Slide.State.IMPORTED]
    if Field.objects.filter(slide__in=known, site__is_demo=False).exists():
        runs.cancel_all(runs.in_progress(), actor)
