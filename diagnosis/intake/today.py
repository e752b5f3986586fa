"""A site's work of the day, as one person may see it."""

from dataclasses import dataclass

from django.db.models import Q
from django.utils import timezone

from diagnosis.films import RAPID_OUTCOMES
from diagnosis.models import Result, Slide
from diagnosis.patients import reminders
from diagnosis.patients.reminders import Reminder
from diagnosis.review import queue
from labsite.models import Site, User

MOST_LISTED = 8
FROM_PAPER = Q(printed__has_key="entered_by")


@dataclass(frozen=True)
class Work:
    """Counts, and the first `MOST_LISTED` of each list."""

    received: int
    signed: int
    to_read_count: int
    to_read: list[Slide]
    # Waiting slides that were requested or counted as urgent, or look heavily infected.
    urgent_slides_count: int
    urgent_slides: list[Slide]
    urgent_results_count: int
    urgent_results: list[Result]
    due_count: int
    # Follow-ups of urgent results come first.
    due: list[Reminder]

    @property
    def urgent_count(self) -> int:
        return self.urgent_slides_count + self.urgent_results_count


def work(site: Site, user: User) -> Work:
    midnight = site.start_of(timezone.localdate(None, site.zone))
    waiting = queue.entries(site, user).select_related("patient__identity")
    urgent = waiting.filter(queue.PRESSING)
    signed = Result.objects.filter(site=site, signed_at__gte=midnight).current()
    urgent_results = (
        signed.visible_to(user).filter(urgent=True).exclude(FROM_PAPER).order_by("-signed_at")
    )
    received = Slide.objects.filter(site=site, created_at__gte=midnight).clinical()
    due = sorted(reminders.due(site, user), key=lambda repeat: not repeat.is_follow_up)
    return Work(
        received=received.exclude(result__outcome__in=RAPID_OUTCOMES).count(),
        signed=signed.exclude(outcome__in=RAPID_OUTCOMES).count(),
        to_read_count=waiting.count(),
        to_read=list(waiting[:MOST_LISTED]),
        urgent_slides_count=urgent.count(),
        urgent_slides=list(urgent[:MOST_LISTED]),
        urgent_results_count=urgent_results.count(),
        urgent_results=list(
            urgent_results.select_related("slide__patient__identity")[:MOST_LISTED]
        ),
        due_count=len(due),
        due=reminders.with_slides(due[:MOST_LISTED]),
    )
