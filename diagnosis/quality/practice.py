"""A trainee reads the site's signed slides, and is marked against their results."""

import random
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import QuerySet

from diagnosis.films import Opinion, counts_agree, species_agree
from diagnosis.models import Outcome, Reading, Result, Slide
from diagnosis.models.slides import blinded
from diagnosis.quality import cross_checks, rereading
from diagnosis.quality.models import Attempt
from labsite.access import require_role
from labsite.models import Role, Site, User


class Marks(NamedTuple):
    detection: bool
    # None where the result has nothing to mark these by.
    species: bool | None
    density: bool | None


def mark(truth: Opinion, answer: Opinion) -> Marks:
    # A trainee who names no species has not named the right one.
    can_mark_species = species_agree(truth.species, truth.species)
    is_close = counts_agree(truth.finding, answer.finding, same_cells=True)
    return Marks(
        detection=answer.finding.outcome == truth.finding.outcome,
        species=can_mark_species and bool(species_agree(truth.species, answer.species)),
        density=is_close if truth.finding.per_ul else None,
    )


def pool(site: Site, user: User) -> QuerySet[Result]:
    """The standing, conclusive results that `user` may practise on."""
    # Practising on a slide would bar its reader from cross-checking it.
    to_check = cross_checks.available(site, user).values("slide")
    return (
        Result.objects.visible_to(user)
        .current()
        .filter(rereading.REREADABLE, site=site, slide__state=Slide.State.SIGNED)
        .exclude(outcome=Outcome.INCONCLUSIVE)
        # A trainee is shown no suspects, and could not find all that a sample stood for.
        .exclude(rereading.SAMPLED)
        .exclude(slide__in=to_check)
    )


def in_progress(site: Site, user: User) -> Reading | None:
    kind = Reading.Kind.PRACTICE
    return Reading.objects.filter(site=site, kind=kind, reader=user, finished_at=None).first()


def start_next(site: Site, user: User) -> Reading | None:
    """The practice that `user` has open, or else a new one. None when the site has no slide."""
    require_role(user, site, Role.MICROSCOPIST)
    while (reading := in_progress(site, user)) is None:
        result = _choose(site, user)
        if result is None:
            break
        _begin(result, user)
    return reading


@transaction.atomic
def abandon(site: Site, user: User) -> None:
    if reading := in_progress(site, user):
        Slide.objects.locked(reading.slide_id)
        rereading.close(Reading.objects.filter(pk=reading.pk))


def attempts(site: Site, user: User) -> QuerySet[Attempt]:
    """The marked attempts of `user`, the newest first."""
    return (
        Attempt.objects.restrict(user)
        .filter(~blinded(user, "result__slide__"), site=site, reading__reader=user)
        .exclude(detection=None)
        .select_related("reading", "result__slide")
        .order_by("-pk")
    )


def score(reading: Reading, **kwargs: Any) -> None:
    """Mark a practice reading that was just signed."""
    for attempt in Attempt.objects.filter(reading=reading).select_related("result"):
        _mark(attempt, reading)


def follow_result(result: Result, **kwargs: Any) -> None:
    """Mark a slide's attempts against its amended result, if that counts the same photos."""
    if result.status == Result.Status.VOID:
        rereading.close(result.slide.readings.filter(kind=Reading.Kind.PRACTICE))
    if not rereading.can_reread(result) or result.outcome == Outcome.INCONCLUSIVE:
        return
    for attempt in Attempt.objects.filter(result__slide=result.slide).select_related("reading"):
        if set(attempt.reading.field_ids or ()) == set(result.snapshot["counted_fields"]):
            attempt.result = result
            attempt.save(update_fields=["result"])
            if attempt.reading.finding:
                _mark(attempt, attempt.reading)


def _mark(attempt: Attempt, reading: Reading) -> None:
    marks = mark(*rereading.compared(attempt.result, reading))
    attempt.detection, attempt.species, attempt.density = marks
    attempt.save(update_fields=Marks._fields)


def abandon_after_move(previous_slide: Slide, **kwargs: Any) -> None:
    rereading.close(previous_slide.readings.filter(kind=Reading.Kind.PRACTICE))


def _choose(site: Site, user: User) -> Result | None:
    """A slide new to the trainee if there is one, and as likely to hold parasites as not.

    Most of a lab's slides hold none, so an even draw over them would reward never finding any.
    """
    results = pool(site, user)
    for candidates in (results.exclude(rereading.has_read(user, "slide")), results):
        for outcome in random.sample([Outcome.POSITIVE, Outcome.NONE_SEEN], 2):
            if result := candidates.filter(outcome=outcome).order_by("?").first():
                return result
    return None


@transaction.atomic
def _begin(result: Result, user: User) -> None:
    slide = Slide.objects.locked(result.slide_id)
    if pool(slide.site, user).filter(pk=result.pk).exists():
        is_repeat = Slide.objects.filter(rereading.has_read(user), pk=slide.pk).exists()
        Attempt.objects.create(
            site=slide.site,
            reading=rereading.start(result, Reading.Kind.PRACTICE, user),
            result=result,
            exclusion=Attempt.Exclusion.REPEAT if is_repeat else "",
        )
