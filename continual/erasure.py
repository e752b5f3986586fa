"""What erasing a patient means for learning. The buffer holds no copies, so it needs nothing."""

from typing import Any

from continual import runs
from diagnosis.models import Field, Slide
from labsite.models import User


def cancel_run(slides: list[Slide], actor: User | None, **kwargs: Any) -> None:
    """The trainer may hold their photos in memory, and would go on learning from them."""
    fields = list(Field.objects.filter(slide__in=slides).values_list("pk", "checked_in"))
    for run in runs.in_progress():
        learnt = {pk for pk, _ in run.new_fields + run.recalled_fields}
        # Any checked field may be one that the run is judged on.
        if any(pk in learnt or checked_in for pk, checked_in in fields):
            runs.cancel_all(runs.in_progress(), actor)
