"""Cross-checks: signed slides are read again, blind, and a disagreement reopens the slide.

Photos are drawn as each slide is signed, and glass slides once a month by `sampling`.
"""

import random
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from diagnosis import films
from diagnosis.models import Reading, Result, Slide
from diagnosis.models.slides import blinded
from diagnosis.quality import comparisons, rereading
from diagnosis.quality.models import Comparison, CrossCheck, MonthlySample
from diagnosis.results import amendments
from labsite import audit, clock
from labsite.access import require_role, sites_for
from labsite.models import Role, Site, User

State = CrossCheck.State

# After this long, another reviewer may take over a check that was started and left.
CLAIM_LIFE = timedelta(hours=24)
# From the system's entropy, so that no reader can tell which slides will be drawn.
lottery: random.Random = random.SystemRandom()


def waiting(site: Site) -> QuerySet[CrossCheck]:
    can_be_read = Q(sample__isnull=False) | ~rereading.PHOTOS_DELETED
    return CrossCheck.objects.filter(can_be_read, site=site, state=State.WAITING)


def available(site: Site, user: User) -> QuerySet[CrossCheck]:
    """The checks that `user` may start, the oldest first."""
    now = timezone.now()
    # A claim from the future was made by a clock that ran ahead.
    claimed = Q(reading__created_at__range=(now - CLAIM_LIFE, now + clock.SLACK))
    return (
        waiting(site)
        .filter(site__in=sites_for(user, Role.REVIEWER))
        .filter(~claimed, slide__state=Slide.State.SIGNED)
        .exclude(rereading.has_read(user, "slide"))
        .order_by("drawn_at", "pk")
    )


def in_progress(site: Site, user: User) -> Reading | None:
    check = waiting(site).filter(reading__reader=user).select_related("reading").first()
    return check.reading if check else None


def finished(site: Site, user: User) -> QuerySet[CrossCheck]:
    """The finished checks that `user` may see, the newest first."""
    return (
        CrossCheck.objects.restrict(user, Role.REVIEWER)
        .filter(~blinded(user, "slide__"), ~Q(state=State.WAITING), site=site)
        .select_related("slide", "result__signer", "reading__reader")
        .order_by("-reading__finished_at", "-pk")
    )


def start_next(site: Site, user: User, *, glass: bool = False) -> Reading | None:
    """The check that `user` has open, or else a new one. None when there is none for them."""
    require_role(user, site, Role.REVIEWER)
    while (reading := in_progress(site, user)) is None:
        candidate = available(site, user).filter(sample__isnull=not glass).first()
        if candidate is None:
            break
        _claim(candidate, user)
    return reading


@transaction.atomic
def give_back(site: Site, user: User) -> None:
    """Leave one's open check to someone else. One is never offered that slide again."""
    require_role(user, site, Role.REVIEWER)
    if reading := in_progress(site, user):
        Slide.objects.locked(reading.slide_id)
        if check := waiting(site).filter(reading=reading).first():
            _release(check)
            audit.record("cross_check.given_back", check, site=site, actor=user)


def enter(result: Result, sample: MonthlySample | None = None) -> None:
    """Make a slide wait for a check: of its glass if it is in a `sample`, else of its photos."""
    drawn = CrossCheck.objects.create(
        site_id=result.site_id, slide_id=result.slide_id, result=result, sample=sample
    )
    # Not in the slide's own history, where its checker could look the result up.
    audit.record("cross_check.drawn", drawn, site=result.site, actor=None)


def follow_result(result: Result, **kwargs: Any) -> None:
    """Draw a slide when it is first signed, and keep its check in step with later versions."""
    if result.status == Result.Status.VOID:
        rereading.close(Reading.objects.filter(cross_check__slide=result.slide))
        CrossCheck.objects.filter(slide=result.slide).delete()
        return
    if result.status == Result.Status.FINAL:
        if lottery.random() < result.site.cross_check_share and rereading.can_reread(result):
            enter(result)
        return
    check = CrossCheck.objects.filter(slide=result.slide).first()
    if check and check.state == State.DISPUTED:
        agrees = films.compare(result.opinion, check.result.opinion).agrees
        check.state = State.UPHELD if agrees else State.CORRECTED
        check.save(update_fields=["state"])
    elif check and check.state == State.WAITING:
        _follow_amendment(check, result)


def conclude(reading: Reading, **kwargs: Any) -> None:
    check = CrossCheck.objects.filter(reading=reading).select_related("result").first()
    if check is None:
        return
    opinions = rereading.compared(check.result, reading)
    agrees = comparisons.record(Comparison.Kind.CROSS_CHECK, reading.slide, *opinions)
    check.state = State.AGREED if agrees else State.DISPUTED
    check.save(update_fields=["state"])
    audit.record(
        "cross_check.finished",
        reading.slide,
        site=reading.site,
        actor=reading.finished_by,
        after={"result": check.result_id, "state": check.state},
    )
    if check.state == State.DISPUTED:
        amendments.ask_for(reading.slide, reading.finished_by)


def restart_after_move(previous_slide: Slide, **kwargs: Any) -> None:
    """End an open check of photos, one of which turned out to be someone else's."""
    for check in waiting(previous_slide.site).filter(slide=previous_slide, sample=None):
        _release(check)


def drop_after_erasure(slides: list[Slide], **kwargs: Any) -> None:
    """Delete the checks that can no longer be finished. Their comparisons stay."""
    CrossCheck.objects.filter(slide__in=slides, state__in=[State.WAITING, State.DISPUTED]).delete()


@transaction.atomic
def _claim(candidate: CrossCheck, user: User) -> None:
    slide = Slide.objects.locked(candidate.slide_id)
    check = available(slide.site, user).filter(pk=candidate.pk).first()
    if check is None:  # Another reviewer has just taken it.
        return
    _release(check)
    check.reading = rereading.start(check.result, Reading.Kind.CROSS_CHECK, user, check.is_of_glass)
    check.save(update_fields=["reading"])
    audit.record("cross_check.started", check, site=slide.site, actor=user)


def _release(check: CrossCheck) -> None:
    rereading.close(Reading.objects.filter(cross_check=check))
    check.reading = None
    check.save(update_fields=["reading"])


def _follow_amendment(check: CrossCheck, result: Result) -> None:
    if not check.is_of_glass:
        if not rereading.can_reread(result):
            _release(check)
            check.delete()
            return
        if check.result.snapshot["counted_fields"] != result.snapshot["counted_fields"]:
            _release(check)
    check.result = result
    check.save(update_fields=["result"])
