"""A slide's photos at a glance: small pictures, and each kind of trouble said once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.utils.translation import gettext as _

from diagnosis.analysis import flags
from diagnosis.models import Field, Reading, Slide, Verdict

# Until all are asked for. Photos with trouble are shown before others.
MOST_SHOWN = 24


class Trouble(NamedTuple):
    name: str
    advice: str
    tone: str
    # What marks the photo on the sheet.
    sign: str


class Photo(NamedTuple):
    field: Field
    troubles: list[Trouble]


class Sheet(NamedTuple):
    total: int
    shown: list[Photo]
    # Each kind, with the fields that have it.
    troubles: list[tuple[Trouble, list[Field]]]


def of(fields: Sequence[Field], rejections: dict[int, str], *, show_all: bool = False) -> Sheet:
    photos = [Photo(field, troubles_of(field, rejections.get(field.pk))) for field in fields]
    kinds = defaultdict(list)
    for photo in photos:
        for trouble in photo.troubles:
            kinds[trouble].append(photo.field)
    if not show_all:
        first = sorted(photos, key=lambda photo: not photo.troubles)[:MOST_SHOWN]
        photos = sorted(first, key=lambda photo: photo.field.number)
    return Sheet(len(fields), photos, list(kinds.items()))


def troubles_of(field: Field, rejection: str | None) -> list[Trouble]:
    """A rejected photo counts for nothing, so its other troubles no longer matter."""
    if rejection:
        return [Trouble(_("Rejected"), rejection, "", "×")]
    if not hasattr(field, "analysis"):
        if field.status == Field.Status.FAILED:
            return [Trouble(field.get_status_display(), field.get_failure_display(), "danger", "!")]
        return [Trouble(_("Waiting"), "", "info", "…")]
    described = flags.describe(field.analysis.flags)
    return [Trouble(flag["name"], flag["advice"], "warning", "!") for flag in described]


def rejections(slide: Slide, fields: Sequence[Field]) -> dict[int, str]:
    """Why each rejected field is left out: by the reading under way, or else by the signer."""
    if slide.state != Slide.State.OPEN:
        return {field.pk: field.get_rejection_display() for field in fields if field.rejection}
    verdicts = Verdict.objects.filter(
        reading__slide=slide, reading__round=slide.round, reading__kind=Reading.Kind.FIRST
    )
    return {each.field_id: each.get_reason_display() for each in verdicts.exclude(reason="")}
