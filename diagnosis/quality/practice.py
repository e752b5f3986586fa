"""A trainee reads the site's signed slides, and is marked against their results."""

import random
from fractions import Fraction
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Count, Exists, F, Max, OuterRef, Q, QuerySet

from diagnosis.films.parasitaemia import COUNT_TOLERANCE, Finding
from diagnosis.models import Outcome, Reading, Result, Slide
from diagnosis.models.slides import blinded
from diagnosis.quality import cross_checks, rereading
from diagnosis.quality.comparisons import named_species
from diagnosis.quality.models import Attempt
from diagnosis.results.signing import finding_of
from labsite.access import require_role
from labsite.models import Role, Site, User


class Marks(NamedTuple):
    detection: bool
    # None where the result has nothing to mark these by.
    species: bool | None
    density: bool | None


def mark(truth: Finding, true_species: list[str], answer: Finding, species: list[str]) -> Marks:
    named = named_species(true_species)
    return Marks(
        detection=answer.outcome == truth.outcome,
        species=named == named_species(species) if named else None,
        density=_is_close(truth, answer) if truth.asexual else None,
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
        .select_related("reading", "result")
        .order_by("-pk")
    )


def totals(site: Site, user: User | None = None) -> list[dict[str, Any]]:
    """For each trainee, or for `user` alone: the marks won, and how many could be won."""
    marked = Attempt.objects.filter(site=site).exclude(detection=None)
    if user:
        marked = marked.filter(reading__reader=user)
    tallies = {}
    for skill in Marks._fields:
        tallies[f"{skill}_right"] = Count("pk", filter=Q(**{skill: True}))
        tallies[f"{skill}_of"] = Count(skill)
    people = marked.values(
        username=F("reading__reader__username"), full_name=F("reading__reader__full_name")
    )
    rows = people.annotate(**tallies, last_at=Max("reading__finished_at")).order_by("username")
    return [dict(row) for row in rows]


def score(reading: Reading, **kwargs: Any) -> None:
    for attempt in Attempt.objects.filter(reading=reading).select_related("result"):
        result = attempt.result
        answer = finding_of(rereading.on_same_terms(reading, result))
        marks = mark(result.finding, result.species, answer, reading.species)
        attempt.detection, attempt.species, attempt.density = marks
        attempt.save(update_fields=Marks._fields)


def abandon_after_move(previous_slide: Slide, **kwargs: Any) -> None:
    rereading.close(previous_slide.readings.filter(kind=Reading.Kind.PRACTICE))


def _is_close(truth: Finding, answer: Finding) -> bool:
    if not answer.asexual:
        return False
    true, given = (Fraction(each.asexual, each.red_cells) for each in (truth, answer))
    return abs(given - true) <= Fraction(COUNT_TOLERANCE) * true


def _choose(site: Site, user: User) -> Result | None:
    """A slide new to the trainee if there is one, and as likely to hold parasites as not.

    Most of a lab's slides hold none, so an even draw over them would reward never finding any.
    """
    results = pool(site, user)
    own = Reading.objects.filter(Q(reader=user) | Q(finished_by=user), slide=OuterRef("slide"))
    for candidates in (results.exclude(Exists(own)), results):
        for outcome in random.sample([Outcome.POSITIVE, Outcome.NONE_SEEN], 2):
            if result := candidates.filter(outcome=outcome).order_by("?").first():
                return result
    return None


@transaction.atomic
def _begin(result: Result, user: User) -> None:
    slide = Slide.objects.locked(result.slide_id)
    if pool(slide.site, user).filter(pk=result.pk).exists():
        reading = rereading.start(result, Reading.Kind.PRACTICE, user)
        Attempt.objects.create(site=slide.site, reading=reading, result=result)
