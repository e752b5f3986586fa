"""Which slide comes next, and why."""

from datetime import timedelta
from typing import Any

from django.db.models import BooleanField, Case, ExpressionWrapper, F, Q, When
from django.utils import formats, timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from diagnosis.exceptions import Conflict
from diagnosis.models import Reading, Result, Slide
from diagnosis.models.slides import SlideQuerySet, blinded
from diagnosis.review import leases, readings
from diagnosis.review.state import ReviewState
from diagnosis.review.totals import Totals
from labsite.access import has_role
from labsite.models import Role, Site, User

OVERDUE = timedelta(hours=4)
# After this many heavy infections in a row, an overdue slide has its turn.
URGENT_RUN = 3
CANDIDATES = 20
# Urgent requests and counts come first, then suspected heavy infections, then the rest.
RANK = Case(
    When(Q(priority=Slide.Priority.URGENT) | Q(counted_urgent=True), then=0),
    When(suspected_high=True, then=1),
    default=2,
)
# Of a slide that awaits another reader, this would tell them what the first one found.
COUNTED_HIGH = Q(counted_urgent=True, state=Slide.State.OPEN)
PRESSING = Q(priority=Slide.Priority.URGENT) | Q(suspected_high=True)


def entries(site: Site, user: User) -> SlideQuerySet:
    """Return the site's queue in order. Each slide has `suspected_high`, `for_me` and `rank`."""
    return (
        Slide.objects.restrict(user)
        .filter(site=site)
        .in_queue()
        .annotate(
            suspected_high=_flag(Q(suspected_percent__gte=site.urgent_percent) | COUNTED_HIGH),
            for_me=_flag(_readable_by(site, user)),
            rank=RANK,
        )
        .order_by(F("rank"), "due_at", "pk")
    )


def follow_count(totals: Totals) -> None:
    """Keep a slide at the head of the queue while a reader's count of it is urgent."""
    reading, slide, urgent = totals.reading, totals.slide, totals.finding.urgent
    # One reader's lower count does not take back another's.
    if reading.kind == Reading.Kind.FIRST:
        _flag_urgent(slide, urgent or (slide.counted_urgent and _was_read_urgent_blind(slide)))
    elif reading.is_diagnostic and urgent:
        _flag_urgent(slide, True)


def follow_change(slide: Slide, **kwargs: Any) -> None:
    """Judge an open slide's counts again, as after its white cells were measured."""
    if slide.state != Slide.State.OPEN:
        return
    if reading := slide.readings.filter(kind=Reading.Kind.FIRST, round=slide.round).first():
        _flag_urgent(slide, ReviewState(reading).finding.urgent or _was_read_urgent_blind(slide))


def follow_settings(site: Site, changed: set[str], **kwargs: Any) -> None:
    """Judge every begun count again, if the site changed a limit that decides what is urgent."""
    if changed & {"urgent_percent", "minimum_cells"}:
        begun = Slide.objects.filter(site=site, state=Slide.State.OPEN, readings__isnull=False)
        for pk in begun.order_by("pk").values_list("pk", flat=True).distinct():
            follow_change(Slide.objects.locked(pk))


def _was_read_urgent_blind(slide: Slide) -> bool:
    """Whether a later reader or a cross-check signed an urgent count since the last result."""
    urgent = slide.readings.filter(kind__in=Reading.BLIND, finding__urgent=True)
    if slide.result:
        urgent = urgent.filter(finished_at__gt=slide.result.signed_at)
    return urgent.exists()


def _flag_urgent(slide: Slide, urgent: bool) -> None:
    if slide.counted_urgent != urgent:
        slide.counted_urgent = urgent
        slide.save(update_fields=["counted_urgent"])


def available(site: Site, user: User) -> SlideQuerySet:
    """Return what "Next" may give: free slides that are urgent or have no photo in analysis."""
    ready = Q(fields_waiting=0) | PRESSING | Q(handed_over=True) | ~Q(state=Slide.State.OPEN)
    return entries(site, user).filter(Q(for_me=True), ready, leases.free_for(user))


def take_next(site: Site, user: User, *, skip: int | None = None) -> Reading | None:
    """Lease the next slide, and let go of any other. None when nothing is left for `user`."""
    offered = available(site, user).select_related("site")
    if skip is not None:
        offered = offered.exclude(pk=skip)
    queued = Slide.objects.filter(site=site).in_queue()
    while candidates := [*_overdue_turn(site, offered), *offered[:CANDIDATES]]:
        for slide in candidates:
            try:
                reading = readings.open_slide(slide, user)
            except Conflict:  # Someone else has just taken it.
                offered = offered.exclude(pk=slide.pk)
                continue
            leases.release_all(queued.exclude(pk=slide.pk), user)
            return reading
    leases.release_all(queued, user)
    return None


def availability(site: Site, user: User) -> str:
    """Say why "Next" has a slide or not: "available", "with_others", "analysing", and so on."""
    queued = entries(site, user)
    if available(site, user).exists():
        return "available"
    if queued.exclude(leases.free_for(user)).exists():
        return "with_others"
    if queued.filter(Q(for_me=True)).exists():
        return "analysing"
    return "for_others" if queued.exists() else "all_done"


def reasons(slide: Slide, site: Site) -> list[tuple[str, str]]:
    """Why a slide is in the queue, as (tone, text), the weightiest first."""
    found = []
    if slide.priority == Slide.Priority.URGENT:
        found.append(("danger", _("Urgent request")))
    if slide.counted_urgent and slide.state == Slide.State.OPEN:
        found.append(("danger", _("Urgent count, to sign")))
    if slide.suspected_percent >= site.urgent_percent:
        percent = formats.number_format(slide.suspected_percent, 1)
        found.append(("danger", _("Suspected parasitaemia %(percent)s%%") % {"percent": percent}))
    if slide.state != Slide.State.OPEN:
        found.append(("info", slide.get_state_display()))
    if slide.amendment_cause:
        found.append(("warning", slide.get_amendment_cause_display()))
    if timezone.now() - slide.waiting_since >= OVERDUE:
        found.append(("warning", _("Overdue")))
    if n := slide.fields_failed:
        text = ngettext("%(n)d field failed", "%(n)d fields failed", n)
        found.append(("warning", text % {"n": n}))
    if n := slide.fields_flagged:
        text = ngettext("%(n)d field flagged", "%(n)d fields flagged", n)
        found.append(("warning", text % {"n": n}))
    if n := slide.suspects:
        found.append(("", ngettext("%(n)d suspect cell", "%(n)d suspect cells", n) % {"n": n}))
    if n := slide.fields_waiting:
        text = ngettext("%(n)d field in analysis", "%(n)d fields in analysis", n)
        found.append(("", text % {"n": n}))
    elif not slide.fields_total:
        found.append(("", _("No photos")))
    elif slide.hides_model:
        found.append(("info", _("Blind study: read it at the microscope")))
    elif not slide.suspects:
        found.append(("", _("No suspect cell; needs a signature")))
    if slide.handed_over:
        found.append(("success", _("Labelled; awaits a reviewer")))
    return found


def _readable_by(site: Site, user: User) -> Q:
    first = Q(state=Slide.State.OPEN)
    if not has_role(user, site, Role.REVIEWER):
        return first & Q(handed_over=False)
    return (first & ~blinded(user)) | (~first & ~readings.took_part(user))


def _overdue_turn(site: Site, offered: SlideQuerySet) -> list[Slide]:
    latest = Result.objects.filter(site=site).order_by("-signed_at")[:URGENT_RUN]
    shares = latest.values_list("slide__suspected_percent", flat=True)
    if sum(share >= site.urgent_percent for share in shares) < URGENT_RUN:
        return []
    if offered.filter(Q(rank=0)).exists():
        return []
    overdue = Q(suspected_high=False, waiting_since__lte=timezone.now() - OVERDUE)
    return list(offered.filter(overdue)[:1])


def _flag(condition: Q) -> ExpressionWrapper:
    return ExpressionWrapper(condition, output_field=BooleanField())
