"""What a device is told about the slides that it holds pictures for, and about those that wait."""

from typing import Any

from django.db.models import Q

from diagnosis import codes, lifecycle
from diagnosis.exceptions import Refused
from diagnosis.models import Slide
from diagnosis.review import queue
from labsite.models import Site, User

MOST_LISTED = 30


def find(site: Site, user: User, held: list[dict[str, Any]]) -> list[tuple[str, Slide | None]]:
    """Give each slide's state, in one query. It is named by `id`, or by a label's two codes."""
    ids = [each["id"] for each in held if "id" in each]
    keys = [_key(each.get("slide", "")) for each in held]
    named = Q(pk__in=ids) | Q(code_key__in=filter(None, keys))
    slides = Slide.objects.visible_to(user).filter(named, site=site)
    found = {
        name: slide
        for slide in slides.select_related("patient__identity")
        for name in (slide.pk, slide.code_key)
    }
    return [
        _state(each, found.get(each.get("id", key))) for each, key in zip(held, keys, strict=True)
    ]


def takes_photos(slide: Slide) -> bool:
    states = lifecycle.TRANSITIONS[lifecycle.Operation.CHANGE_PHOTOS].sources
    return slide.state in states and not slide.patient.is_erased


def waiting(site: Site, user: User, search: str) -> list[dict[str, Any]]:
    """List the slides that wait to be read. Any other is found only by its whole code."""
    queued = queue.entries(site, user).filter(state=Slide.State.OPEN)
    if search:
        queued = queued.search(search, user)
    exact = Slide.objects.visible_to(user).filter(site=site, code_key=_key(search))
    found = [*exact.select_related("patient__identity")]
    found += queued.select_related("patient__identity")[:MOST_LISTED]
    return [
        {
            "id": slide.pk,
            "slide": slide.code,
            "patient": slide.patient.code,
            "is_urgent": slide.priority == Slide.Priority.URGENT,
            "is_exact": slide.code_key == _key(search),
        }
        for slide in dict.fromkeys(filter(takes_photos, found))
    ]


def _key(code: object) -> str:
    """Empty for a code that an upload would refuse."""
    try:
        return codes.key(codes.clean(str(code)))
    except Refused:
        return ""


def _state(held: dict[str, Any], slide: Slide | None) -> tuple[str, Slide | None]:
    if slide is None:
        return "gone" if "id" in held else "unknownSlide", None
    if not takes_photos(slide):
        return "gone", None
    if "id" not in held and _key(held.get("patient", "")) != slide.patient.identity.code_key:
        return "otherPatient", None
    return "ready" if slide.state == Slide.State.OPEN else "closedSlide", slide
