"""One patient's slides over time, as rows and as the points of a chart."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from django.utils import formats, timezone
from django.utils.translation import gettext as _

from diagnosis.films import SHOW_MALARIA, Finding
from diagnosis.models import Delivery, Outcome, Patient, Result, Slide
from diagnosis.models.slides import SlideQuerySet, blinded
from diagnosis.patients import clearance, illness, series
from diagnosis.results import delivery, wording
from labsite.formats import percent
from labsite.models import User

CONCLUSIVE = (Outcome.POSITIVE, Outcome.NONE_SEEN)


@dataclass(frozen=True)
class Entry:
    slide: Slide
    # The version that stands, which may be preliminary.
    result: Result | None
    is_blinded: bool
    # Day 0 of the illness that the slide belongs to.
    began: date | None = None
    progress: clearance.Progress | None = None

    @property
    def change(self) -> str:
        """The fall or rise since the illness's first count, in words."""
        if self.progress is None or (fall := self.progress.fall_percent) is None:
            return ""
        if fall < 0:
            return _("Up %(share)s since the first smear") % {"share": percent(-fall, 0)}
        return _("Down %(share)s since the first smear") % {"share": percent(fall, int(fall > 99))}


def entries(patient: Patient, user: User) -> list[Entry]:
    """The patient's slides as `user` may know them, the oldest first."""
    slides = Slide.objects.restrict(user).filter(patient=patient)
    return _entries(patient, slides, set(slides.filter(blinded(user)).values_list("pk", flat=True)))


def _entries(patient: Patient, slides: SlideQuerySet, hidden: Collection[int] = ()) -> list[Entry]:
    results = Result.objects.standing().filter(patient=patient).exclude(slide__in=hidden)
    shown = {result.slide_id: result for result in results}
    found = [
        Entry(slide, shown.get(slide.pk), slide.pk in hidden)
        for slide in sorted(slides.clinical(), key=lambda slide: (slide.taken_at, slide.pk))
    ]
    places = illness.places(_test(entry, patient) for entry in found)
    found = [replace(entry, began=place.began) for entry, place in zip(found, places, strict=True)]
    steps = clearance.progress(_smear(entry, patient) for entry in found)
    return [replace(entry, progress=step) for entry, step in zip(found, steps, strict=True)]


def call_if_persisting(result: Result, **kwargs: Any) -> None:
    """Have the ward told when it first shows that treatment may be failing.

    That may be in a later smear's result, if the illness's first test is signed after it.
    """
    if result.outcome not in SHOW_MALARIA:
        return
    history = _entries(result.patient, Slide.objects.filter(patient=result.patient_id))
    latest, today = latest_in_illness(history), timezone.localdate(None, result.site.zone)
    for entry in history:
        is_news = entry.result == result or (entry is latest and may_be_failing(latest, today))
        if is_news and entry.result and entry.progress and entry.progress.is_still_positive:
            delivery.ask_for_call(entry.result, Delivery.CallReason.PERSISTING)


def is_ill(history: list[Entry], day: date) -> bool:
    """Whether a test on `day` would follow up an illness."""
    return bool(history) and illness.is_open(history[-1].began, day)


def latest_in_illness(history: list[Entry]) -> Entry | None:
    """The newest smear that has a result, if it belongs to an illness."""
    read = [e for e in history if e.result and e.result.outcome in CONCLUSIVE]
    return read[-1] if read and read[-1].progress else None


def may_be_failing(latest: Entry | None, day: date) -> bool:
    """Whether parasites persist in `latest_in_illness`, and that is still news on `day`."""
    if not (latest and latest.result and latest.progress and latest.progress.is_still_positive):
        return False
    is_recent = day - timezone.localdate(latest.result.signed_at) <= series.LAPSES_AFTER
    return is_recent or illness.is_open(latest.began, day)


def points(history: list[Entry]) -> list[dict[str, Any]]:
    """The chart's points, per µL from either film. Only a conclusive slide has one."""
    found = []
    for entry in history:
        if entry.result is None or entry.result.outcome not in CONCLUSIVE:
            continue
        finding = entry.result.finding
        when = formats.date_format(timezone.localtime(entry.slide.taken_at), "j M Y, H:i")
        point = {
            "time": 1000 * entry.slide.taken_at.timestamp(),
            "title": f"{when} · {entry.slide.code}",
            "lines": [line for line in (wording.brief(finding), entry.change) if line],
            "day": entry.progress.day if entry.progress else None,
            "late": bool(entry.progress and entry.progress.is_still_positive),
        }
        found.append(point | _mark(finding, entry.result.status == Result.Status.PRELIMINARY))
    return found


def _mark(finding: Finding, is_preliminary: bool) -> dict[str, Any]:
    if finding.per_ul:
        has_interval = finding.per_ul_low is not None and finding.per_ul_high is not None
        return {
            "kind": "preliminary" if is_preliminary else "counted",
            "per_ul": finding.per_ul,
            "interval": [finding.per_ul_low, finding.per_ul_high] if has_interval else None,
        }
    if finding.is_gametocytes_only:
        return {"kind": "gametocytes", "per_ul": 0}
    if finding.outcome == Outcome.POSITIVE:
        return {"kind": "uncounted", "per_ul": None}
    if finding.is_clear:
        return {"kind": "clear", "per_ul": 0}
    return {"kind": "limit", "per_ul": finding.missed_per_ul}


def _test(entry: Entry, patient: Patient) -> illness.Test:
    day = timezone.localdate(entry.slide.taken_at, patient.site.zone)
    return illness.Test(day, entry.result.outcome if entry.result else None, entry.slide.case)


def _smear(entry: Entry, patient: Patient) -> clearance.Smear:
    day = timezone.localdate(entry.slide.taken_at, patient.site.zone)
    if entry.result is None:
        return clearance.Smear(day, entry.began, False, None)
    finding = entry.result.finding
    has_asexual = finding.outcome == Outcome.POSITIVE and not finding.is_gametocytes_only
    thick_had_none = finding.films.thick is not None and finding.films.thick.per_ul == 0
    is_cleared = finding.is_clear or (finding.is_gametocytes_only and thick_had_none)
    return clearance.Smear(day, entry.began, has_asexual, finding.per_ul, is_cleared)
