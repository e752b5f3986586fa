"""Taking back the results of a slide that was signed under the wrong patient."""

from dataclasses import replace

from diagnosis import films, lifecycle, rounds
from diagnosis.models import Note, Result, Slide
from diagnosis.results import versions
from labsite.models import User

NO_FINDING = replace(films.assess(films.Conditions()), inconclusive_because="void")
# The void version keeps the last one's request, and nothing of the other person's blood.
CLEARED = {
    "counted_fields": [],
    "rejected_fields": {},
    "bundles": [],
    "stages": {},
    "species_stages": {},
    "examples": [],
    "model": {"suspects": 0, "confirmed": 0, "dismissed": 0, "missed": 0},
    "model_by_film": {},
    "adapters": [],
    "undecided": 0,
    "second_look": 0,
    "set_aside": 0,
    "rapid_test": "",
    "other_readers": [],
}


def void_result(slide: Slide, user: User, note: Note) -> Result:
    """Add a void version to a locked slide."""

    def append() -> Result:
        last = versions.standing(slide)
        assert last
        return versions.append(
            slide,
            rounds.latest_reading(slide),
            user,
            status=Result.Status.VOID,
            finding=NO_FINDING,
            taken=last.snapshot | CLEARED,
            note=note,
        )

    return lifecycle.settle(lifecycle.Operation.VOID, slide, user, append)
