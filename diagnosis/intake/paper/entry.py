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
from diagnosis.intake.models import RequestKey
from diagnosis.intake.requests import NeedsConfirmation
from diagnosis.models import Slide, StatedOutcome
from diagnosis.patients.details import clean_text
from diagnosis.results import direct
from labsite.models import Site, User

SAME_DAY, DISAGREE, OTHER_TEST, NO_FILM = "same_day", "disagree", "other_test", "no_film"
QUESTIONS = (*requests.QUESTIONS, SAME_DAY, DISAGREE, OTHER_TEST, NO_FILM)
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


def enter(site: Site, user: User, row: Row, key: str, confirmed: Collection[str]) -> Slide:
    """Call this inside a transaction. The same `key` and row are entered only once."""
    read_at = min(datetime.combine(row.day, NOON, site.zone), timezone.now())
    key = f"{key} {row.day} {row.reader.pk} {row.thick_film} {row.species} {row.per_ul}"
    digest = requests.digest_of(site, user, key, row.request)
    if earlier := RequestKey.objects.filter(digest=digest).first():
        return earlier.slide
    if slide := _registered(site, user, row, confirmed):
        RequestKey.objects.update_or_create({"digest": digest}, site=site, slide=slide)
    else:
        slide, is_new = requests.create(
            site,
            user,
            key=key,
            # Today's requests say nothing about a past day's.
            confirmed=[*confirmed, "second_request", requests.SECOND_RAPID_TEST],
            received_at=read_at,
            **row.request,
        )
        if not is_new:  # The same grid, sent twice at once.
            return slide
        _ask_if_entered(slide, row.day, confirmed)
    if row.thick_film == StatedOutcome.NONE_SEEN and direct.has_reactive_test(slide):
        _ask(DISAGREE, confirmed, _("The rapid test is reactive, and the film is clear."))
    paper = direct.OnPaper(row.reader, max(read_at, slide.created_at))
    if row.thick_film:
        direct.enter_thick_film(slide, user, paper, row.thick_film, row.species, row.per_ul)
    else:
        direct.issue_rapid_test(slide, user, paper=paper)
    return slide


def _registered(site: Site, user: User, row: Row, confirmed: Collection[str]) -> Slide | None:
    """The request with the row's lab number, if it was registered before the power went."""
    values = dict(row.request)
    waiting = Slide.objects.filter(site=site, state=Slide.State.OPEN, result=None)
    if not (slide := waiting.filter(code_key=codes.key(values.pop("code", ""))).first()):
        return None
    patient, identity = values.pop("patient", ""), slide.patient.identity
    person = {name: values.pop(name) for name in requests.OF_PATIENT if name in values}
    person["name"] = clean_text(person.get("name", ""))
    if not (patient or person["name"]):
        raise Refused("name", _("Give the patient’s name or code."))
    # The number alone proves nothing: paper and Smearlab may each have given it to someone.
    is_named = identity.name and not requests.contradicts(identity, person, row.day)
    if not (codes.key(patient) == identity.code_key if patient else is_named):
        message = _(
            "This lab number is that of %(patient)s. If this is the same person, type their "
            "patient code. Otherwise leave the lab number empty."
        )
        named = f"{identity.code} ({identity.name})" if identity.name else identity.code
        raise Refused("code", message % {"patient": named})
    if row.day < timezone.localdate(slide.created_at, site.zone):
        raise Refused("day", _("The request with this lab number was received after this day."))
    requests.add_to_record(identity, user, person, row.day, confirmed)
    if slide.rapid_test and values.get("rapid_test", slide.rapid_test) != slide.rapid_test:
        message = _("The request with this lab number has another rapid test: %(result)s.")
        _ask(OTHER_TEST, confirmed, message % {"result": slide.get_rapid_test_display()})
    if not row.thick_film:
        message = _("This request awaits a film. With a rapid test alone, it leaves the queue.")
        _ask(NO_FILM, confirmed, message)
    return details.update_slide(slide, user, **values)


def _ask(code: str, confirmed: Collection[str], message: str) -> None:
    if code not in confirmed:
        raise NeedsConfirmation(code, message)


def _ask_if_entered(slide: Slide, day: date, confirmed: Collection[str]) -> None:
    midnight = slide.site.start_of(day)
    others = slide.patient.slides.clinical().exclude(pk=slide.pk)
    that_day = others.filter(created_at__gte=midnight, created_at__lt=midnight + timedelta(1))
    if other := that_day.first():
        message = _("This patient already has lab number %(code)s on this day.")
        _ask(SAME_DAY, confirmed, message % {"code": other.code})
