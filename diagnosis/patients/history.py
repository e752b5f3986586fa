"""One patient's slides over time, as rows and as the points of a chart."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import F, Q
from django.utils import formats, timezone

from diagnosis.models import Outcome, Patient, Result, Slide
from diagnosis.models.slides import blinded
from diagnosis.results import wording
from labsite.models import User


@dataclass(frozen=True)
class Entry:
    slide: Slide
    # The signed result, unless a preliminary one has gone out since and the slide is still open.
    result: Result | None
    is_blinded: bool

    @property
    def taken_at(self) -> datetime:
        return self.slide.collected_at or self.slide.created_at


def entries(patient: Patient, user: User) -> list[Entry]:
    """The oldest first."""
    slides = Slide.objects.restrict(user).clinical().filter(patient=patient)
    hidden = set(slides.filter(blinded(user)).values_list("pk", flat=True))
    results = Result.objects.visible_to(user).filter(
        Q(slide__result=F("pk")) | Q(slide__state__in=Slide.QUEUED), patient=patient
    )
    shown = {result.slide_id: result for result in results.order_by("version")}
    found = [Entry(slide, shown.get(slide.pk), slide.pk in hidden) for slide in slides]
    return sorted(found, key=lambda entry: (entry.taken_at, entry.slide.pk))


def points(history: list[Entry]) -> list[dict[str, Any]]:
    """Percentages for a logarithmic axis. A slide with no asexual parasite is a limit, not zero."""
    found = []
    for entry in history:
        result = entry.result
        if result is None or result.outcome == Outcome.INCONCLUSIVE or not result.red_cells:
            continue
        when = formats.date_format(timezone.localtime(entry.taken_at), "j M Y, H:i")
        point: dict[str, Any] = {
            "time": 1000 * entry.taken_at.timestamp(),
            "title": f"{when} · {entry.slide.code}",
            "lines": [wording.headline(result.finding), *wording.details(result.finding)[:2]],
        }
        if result.asexual:
            kind = "preliminary" if _is_preliminary(result) else "counted"
            interval = [result.percent_low, result.percent_high]
            found.append(point | {"kind": kind, "percent": result.percent, "interval": interval})
        elif not _is_preliminary(result):
            found.append(point | {"kind": "limit", "percent": _could_have_missed(result)})
    return found


def _could_have_missed(result: Result) -> float | None:
    if result.missed_per_ul is None:  # Gametocytes only.
        return result.percent_high
    return 100 * result.missed_per_ul / result.red_cells_per_ul


def _is_preliminary(result: Result) -> bool:
    return result.status == Result.Status.PRELIMINARY
