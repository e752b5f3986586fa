"""Registering one row of the paper register, with its result."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis import codes
from diagnosis.exceptions import Refused
from diagnosis.intake import details, requests
from diagnosis.intake.requests import NeedsConfirmation
from diagnosis.models import Slide
from diagnosis.results import direct
from labsite.models import Site, User

SAME_DAY = "same_day"
QUESTIONS = (*requests.QUESTIONS, SAME_DAY)
# Paper gives a day and no time. Noon stays on that day even if the site's time zone is corrected.
NOON = time(12)


@dataclass(frozen=True)
class Row:
    day: date
    reader: User
    # For `requests.create`.
    request: dict[str, Any]
    # A `StatedOutcome`, or "" for a rapid test alone.
    thick_film: str
    species: list[str]
    per_ul: int | None


def enter(site: Site, user: User, row: Row, key: str, confirmed: Collection[str]) -> None:
    """Call this inside a transaction. The same `key` and row are entered only once."""
    read_at = min(datetime.combine(row.day, NOON, site.zone), timezone.now())
    result = f"{row.day} {row.reader.pk} {row.thick_film} {row.species} {row.per_ul}"
    if not (slide := _registered(site, user, row, confirmed)):
        slide, is_new = requests.create(
            site,
            user,
            key=key and f"{key} {result}",
            # A slide that waits today says nothing about a past day's.
            confirmed=[*confirmed, "second_request"],
            received_at=read_at,
            **row.request,
        )
        if not is_new:
            return
        _ask_if_entered(slide, row.day, confirmed)
    paper = direct.OnPaper(row.reader, max(read_at, slide.created_at))
    if row.thick_film:
        direct.enter_thick_film(slide, user, paper, row.thick_film, row.species, row.per_ul)
    else:
        direct.issue_rapid_test(slide, user, paper=paper)


def _registered(site: Site, user: User, row: Row, confirmed: Collection[str]) -> Slide | None:
    """The request with the row's lab number, if it was registered before the power went."""
    values = dict(row.request)
    waiting = Slide.objects.filter(site=site, state=Slide.State.OPEN, result=None)
    if not (slide := waiting.filter(code_key=codes.key(values.pop("code", ""))).first()):
        return None
    patient = values.pop("patient", "")
    if codes.key(patient) not in ("", slide.patient.identity.code_key):
        raise Refused("code", _("This slide code belongs to another patient. Check both codes."))
    if row.day < timezone.localdate(slide.created_at, site.zone):
        raise Refused("day", _("The request with this lab number was received after this day."))
    person = {name: values.pop(name) for name in requests.OF_PATIENT if name in values}
    requests.add_to_record(slide.patient.identity, user, person, row.day, confirmed)
    return details.update_slide(slide, user, **values)


def _ask_if_entered(slide: Slide, day: date, confirmed: Collection[str]) -> None:
    midnight = datetime.combine(day, time.min, slide.site.zone)
    others = slide.patient.slides.clinical().exclude(pk=slide.pk)
    that_day = others.filter(created_at__gte=midnight, created_at__lt=midnight + timedelta(1))
    if SAME_DAY not in confirmed and (other := that_day.first()):
        message = _("This patient already has lab number %(code)s on this day.")
        raise NeedsConfirmation(SAME_DAY, message % {"code": other.code})
