"""Reminders to repeat or follow up a smear. They are worked out from the results, not stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.db import transaction
from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Value, When
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.exceptions import Conflict, Refused
from diagnosis.films import RAPID_OUTCOMES
from diagnosis.models import Outcome, Patient, Reading, Result, Slide, StatedOutcome
from diagnosis.models.slides import blinded
from diagnosis.patients import illness, series
from diagnosis.patients.models import Dismissal
from labsite import audit
from labsite.access import require_role
from labsite.models import Role, Site, User

TAKEN_AT = Coalesce("collected_at", "created_at")


@dataclass(frozen=True, kw_only=True)
class Reminder(series.Repeat):
    slide: Slide
    of: int = series.SMEARS_IN_A_SERIES


def pending(site: Site, user: User, patient: Patient | None = None) -> list[Reminder]:
    """The site's open reminders, or one patient's, the earliest first. Two queries."""
    return with_slides(_repeats(site, user, patient))


def due(site: Site, user: User) -> list[series.Repeat]:
    """The repeats that are due by now, the earliest first. It reads no whole slide."""
    return [repeat for repeat in _repeats(site, user) if repeat.is_due]


def with_slides(repeats: list[series.Repeat]) -> list[Reminder]:
    found = Slide.objects.select_related("patient__identity").in_bulk([r.slide_id for r in repeats])
    return [Reminder(**vars(repeat), slide=found[repeat.slide_id]) for repeat in repeats]


def _repeats(site: Site, user: User, patient: Patient | None = None) -> list[series.Repeat]:
    now, interval = timezone.now(), timedelta(hours=site.repeat_smear_hours)
    slides = Slide.objects.restrict(user).clinical().filter(site=site)
    slides = slides.filter(patient__identity__isnull=False)
    if patient:
        slides = slides.filter(patient=patient)
    else:
        since = now - series.LAPSES_AFTER - interval
        recent = Result.objects.filter(site=site, signed_at__gte=since)
        calls_for_more = Q(outcome__in=[Outcome.NONE_SEEN, Outcome.INCONCLUSIVE]) | Q(urgent=True)
        slides = slides.filter(patient__in=recent.filter(calls_for_more).values("patient"))
    smears = _smears(slides, user, site)
    repeats = [r for own in smears.values() if (r := series.next_repeat(own, interval, now))]
    return sorted(repeats, key=lambda repeat: (repeat.due_at, repeat.slide_id))


@transaction.atomic
def dismiss(slide: Slide, user: User, reason: str) -> None:
    require_role(user, slide.site, Role.MICROSCOPIST)
    if reason not in Dismissal.Reason.values:
        raise Refused("reason_required", _("Say why the smear will not be repeated."))
    slide = Slide.objects.locked(slide.pk)
    if not any(each.slide == slide for each in pending(slide.site, user, slide.patient)):
        raise Conflict("no_reminder", _("This reminder is no longer open."))
    decision = {"reason": reason, "author": user, "at": timezone.now()}
    Dismissal.objects.update_or_create(site=slide.site, slide=slide, defaults=decision)
    audit.record("reminder.dismissed", slide, site=slide.site, actor=user, after={"reason": reason})


def _smears(slides: QuerySet[Slide], user: User, site: Site) -> dict[int, list[series.Smear]]:
    """Each patient's smears, with the outcome that `user` may know."""
    preliminary = Result.objects.filter(
        slide=OuterRef("pk"), status=Result.Status.PRELIMINARY, reading__round=OuterRef("round")
    )
    stated = Reading.objects.filter(
        slide=OuterRef("pk"), round=OuterRef("round"), thick_count__stated=StatedOutcome.SEEN.value
    )
    queued = Q(state__in=Slide.QUEUED)
    seen_but_unsigned = queued & (Q(Exists(preliminary)) | Q(Exists(stated)))
    outcome = Case(
        When(blinded(user), then=None),
        When(seen_but_unsigned, then=Value(Outcome.POSITIVE.value)),
        default=F("result__outcome"),
    )
    urgent = Case(
        When(queued & Q(Exists(preliminary.filter(urgent=True))), then=True),
        default=F("result__urgent"),
    )
    rows = slides.order_by("patient", TAKEN_AT, "pk").values(
        *("patient", "pk", "case", "dismissal__at", "result__signed_at"),
        taken=TAKEN_AT,
        seen=outcome,
        is_urgent=urgent,
        entered_by=F("result__printed__entered_by"),
    )
    return {
        patient: _in_illnesses(list(own), site)
        for patient, own in groupby(rows, itemgetter("patient"))
    }


def _in_illnesses(rows: Sequence[Mapping[str, Any]], site: Site) -> list[series.Smear]:
    zone, found = site.zone, []
    tests = (
        illness.Test(row["taken"].astimezone(zone).date(), row["seen"], row["case"]) for row in rows
    )
    for row, place in zip(rows, illness.places(tests), strict=True):
        if row["seen"] in RAPID_OUTCOMES:
            continue
        dismissed_at, signed_at = row["dismissal__at"], row["result__signed_at"]
        # Declining a repeat says nothing of the follow-up that an urgent amendment calls for.
        overtaken = row["is_urgent"] and dismissed_at and signed_at and signed_at > dismissed_at
        dismissed = dismissed_at is not None and not overtaken
        dismissed |= row["entered_by"] is not None  # What paper called for was done on paper.
        flags = dismissed, bool(row["is_urgent"]), place.began is not None
        found.append(series.Smear(row["pk"], row["taken"], row["seen"], *flags))
    return found
