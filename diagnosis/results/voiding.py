"""Taking back the results of a slide that was signed under the wrong patient."""

from dataclasses import replace

from django.utils.translation import gettext as _

from diagnosis import films, rounds
from diagnosis.exceptions import Conflict
from diagnosis.models import Note, Result, Slide
from diagnosis.results import versions
from diagnosis.review import leases
from labsite.access import require_role
from labsite.models import Role, User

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
    "films_from_photos": [],
    "undecided": 0,
    "set_aside": 0,
    "thick_film": "",
    "thick_film_per_ul": None,
    "rapid_test": "",
}


def void_result(slide: Slide, user: User, note: Note) -> Result:
    """Add a void version and withdraw the slide. The caller holds the slide's lock."""
    require_role(user, slide.site, Role.REVIEWER)
    slide.patient.refuse_if_erased()
    if slide.is_blinded_for(user):
        raise Conflict("blinded", _("Finish your blinded reading of this slide first."))
    last = versions.standing(slide)
    if last is None or last.status == Result.Status.VOID:
        raise Conflict("no_result", _("This slide has no result to void."))
    leases.take(slide, user)  # Refuses while another reader is at work.
    result = versions.append(
        slide,
        last.reading,
        user,
        status=Result.Status.VOID,
        finding=NO_FINDING,
        taken=last.snapshot | CLEARED,
        note=note,
    )
    rounds.close_open_readings(slide)
    slide.result, slide.amendment_cause = None, ""
    slide.save(update_fields=["result", "amendment_cause"])
    rounds.enter(slide, Slide.State.WITHDRAWN)
    return result
