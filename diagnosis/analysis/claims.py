"""Which waiting field a worker takes next, and how it holds that field while it works."""

from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from diagnosis import rounds
from diagnosis.models import Field, Slide
from labsite.models import Heartbeat
from labsite.processes.claims import FAR_AHEAD, Claims

# Nothing tells a photo that kills its worker from one that was in hand when the power failed,
# except that it happens every time. So there are several tries, ever further apart.
PAUSES = tuple(timedelta(seconds=seconds) for seconds in (0, 5, 10, 20))
MAX_ATTEMPTS = len(PAUSES) + 1
OUTAGE_PAUSE = timedelta(seconds=15)
# A claim not renewed for this long is dead. If its worker does finish, the analysis is still kept.
LIFE = timedelta(seconds=15)
RENEW_AFTER = timedelta(seconds=4)

_claims = Claims(Field, PAUSES, LIFE)
take = _claims.take


class Scheduler:
    """Patients come before imported sets. Sites take turns, each with its oldest field."""

    def __init__(self) -> None:
        self.last_site: dict[int, int] = {}

    def next(self) -> int | None:
        due = Field.objects.filter(status=Field.Status.QUEUED, status_at__lte=timezone.now())
        for priority in Field.Priority:
            queue = due.filter(priority=priority).order_by("site_id", "status_at")
            fields = queue.values_list("site_id", "pk")
            later_sites = fields.filter(site_id__gt=self.last_site.get(priority, 0))
            if found := later_sites.first() or fields.first():
                self.last_site[priority], field_id = found
                return field_id
        return None


def renew(field: Field) -> None:
    if _claims.renew(field):
        Heartbeat.beat("analysis")


def postpone(field: Field) -> None:
    """Put the field back without counting the try: the trouble was not its own."""
    _claims.postpone(field, OUTAGE_PAUSE)


@transaction.atomic
def give_up(field: Field, failure: str, detail: str = "") -> None:
    """Put the field back or, after its last try, fail it."""
    with suppress(Field.DoesNotExist):  # Its patient was erased.
        slide = lock_slide_of(field)
        if _claims.retry_or_fail(field, failure=failure, failure_detail=detail[:300]):
            rounds.recount(slide)


def take_back_dead() -> None:
    for field in _claims.dead():
        give_up(field, Field.Failure.KILLED)


def follow_clock() -> None:
    """Make waiting fields due again after the clock was set back."""
    now = timezone.now()
    ahead = Field.objects.filter(status=Field.Status.QUEUED, status_at__gt=now + FAR_AHEAD)
    if ahead.exists():
        ahead.update(status_at=now)


def lock_slide_of(field: Field) -> Slide:
    """Lock the slide that holds the field now, which a move may just have changed."""
    while True:
        slide = Slide.objects.locked(field.slide_id)
        field.refresh_from_db(fields=["slide"])
        if field.slide_id == slide.pk:
            return slide
