"""Editing what the lab enters by hand on a slide: the request and other tests."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis import lifecycle, rounds
from diagnosis.exceptions import Forbidden, Refused
from diagnosis.films.thick import NOTHING_COUNTED
from diagnosis.lifecycle import Operation
from diagnosis.models import Slide, StatedOutcome
from diagnosis.patients import consistency
from diagnosis.patients.details import changed_fields, clean_text
from diagnosis.results import direct
from diagnosis.review import labelling
from labsite import audit
from labsite.models import User

FREE_TEXT = ("requester", "ward", "order_number")
# These tell a slide's outcome, and are kept from someone who reads it blind.
FINDINGS = ("rapid_test",)
# No result prints this and no report counts it, so it can be corrected without an amendment.
NOT_SIGNED = ("priority",)
SLIDE_DETAILS = (
    *FREE_TEXT,
    *FINDINGS,
    *NOT_SIGNED,
    "case",
    *("setting", "pregnant", "collected_at", "red_cells_per_ul", "white_cells_per_ul"),
)
# Outside these a count was typed in another unit, such as 4.5 for 4,500,000.
RED_CELLS_PER_UL = range(300_000, 10_000_001)
WHITE_CELLS_PER_UL = range(100, 500_001)
CLOCK_SLACK = timedelta(minutes=10)


@transaction.atomic
def update_slide(slide: Slide, user: User, *, reason: str = "", **values: Any) -> Slide:
    """Set any of `SLIDE_DETAILS`. A signed result then needs an amendment.

    A rapid test alone is amended at once, and needs the `reason`. With a reason, so is one whose
    details are unchanged, which then prints its patient's present ones.
    """
    slide = Slide.objects.locked(slide.pk)
    lifecycle.require(Operation.EDIT, slide, user)
    if values.keys() & set(FINDINGS):
        _refuse_blinded(slide, user)
    values |= {name: clean_text(values[name], name) for name in FREE_TEXT if name in values}
    changed = changed_fields(slide, values, SLIDE_DETAILS)
    if changed:
        _save(slide, user, {name: values[name] for name in changed})
    is_signed_change = bool(set(changed) - set(NOT_SIGNED))
    if slide.is_rapid_test and (is_signed_change or reason):
        return direct.issue_rapid_test(slide, user, reason=reason).slide
    if is_signed_change:
        lifecycle.changed(slide, Slide.AmendmentCause.DETAILS, user)
    return slide


def _save(slide: Slide, user: User, values: dict[str, Any]) -> None:
    changed = list(values)
    recorded = [name for name in changed if name not in Slide.ERASABLE]
    before = {name: getattr(slide, name) for name in recorded}
    for name in changed:
        setattr(slide, name, values[name])
    _check(slide, changed)
    slide.save(update_fields=changed)
    after = {"changed": changed} | {name: values[name] for name in recorded}
    audit.record("slide.edited", slide, site=slide.site, actor=user, before=before, after=after)


@transaction.atomic
def state_thick_film(slide: Slide, user: User, **values: Any) -> None:
    """Set `stated` or `stated_per_ul` in the thick film's count. Its totals stay as they are."""
    slide = Slide.objects.locked(slide.pk)
    lifecycle.require(Operation.EDIT, slide, user)
    _refuse_blinded(slide, user)
    before = rounds.latest_reading(slide).thick_count or NOTHING_COUNTED
    count = {name: value for name, value in (before | values).items() if value not in ("", None)}
    if "stated_per_ul" in count and count.get("stated") != StatedOutcome.SEEN:
        raise Refused(
            "thick_film_per_ul", _("A thick film has a density only when parasites were seen.")
        )
    if count != before:
        lifecycle.changed(slide, Slide.AmendmentCause.DETAILS, user)
        lifecycle.require(Operation.READ, slide, user)
        labelling.set_counts(slide, user, thick_count=None if count == NOTHING_COUNTED else count)


def _refuse_blinded(slide: Slide, user: User) -> None:
    if slide.is_blinded_for(user):
        message = _("The other tests are hidden from you, to keep a reading blind.")
        raise Forbidden("blinded", message)


def _check(slide: Slide, changed: list[str]) -> None:
    latest = timezone.now() + CLOCK_SLACK
    if "collected_at" in changed and slide.collected_at and slide.collected_at > latest:
        raise Refused("collected_at", _("The collection time is in the future."))
    if slide.red_cells_per_ul is not None and slide.red_cells_per_ul not in RED_CELLS_PER_UL:
        raise Refused(
            "red_cells_per_ul",
            _("Give the red cell count per µL in full, from 300000 to 10000000."),
        )
    if slide.white_cells_per_ul is not None and slide.white_cells_per_ul not in WHITE_CELLS_PER_UL:
        raise Refused(
            "white_cells_per_ul", _("Give the white cell count per µL in full, from 100 to 500000.")
        )
    if {"pregnant", "collected_at"} & set(changed):
        consistency.check_slide(slide, slide.patient.identity)
