"""How readers compare with each other."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from django.db.models import Count

from diagnosis.models import Slide
from diagnosis.quality.models import COMPARISON_GROUP, Comparison
from diagnosis.reporting.period import Period
from diagnosis.reporting.shares import share
from diagnosis.reporting.site_report.figures import (
    Agreement,
    Pair,
    ReaderAgainstReader,
)
from labsite.models import Site, User

Group = dict[str, Any]


def reader_against_reader(site: Site, period: Period) -> ReaderAgainstReader:
    cancelled = Slide.objects.filter(site=site, state__in=Slide.CANCELLED)
    compared = Comparison.objects.filter(period.holds("at"), site=site).exclude(slide__in=cancelled)
    groups: list[Group] = [
        dict(group) for group in compared.values(*COMPARISON_GROUP).annotate(slides=Count("pk"))
    ]
    by_pair = defaultdict(list)
    for group in groups:
        by_pair[frozenset([group["first_reader"], group["other_reader"]])].append(group)
    people = User.objects.filter(pk__in={pk for pair in by_pair for pk in pair})
    names = {person.pk: str(person) for person in people}
    pairs: list[Pair] = [
        {"readers": sorted(names[pk] for pk in pair), **_agreement(own)}
        for pair, own in by_pair.items()
    ]
    return ReaderAgainstReader(
        all=_agreement(groups),
        second=_agreement([each for each in groups if each["kind"] == Comparison.Kind.SECOND]),
        cross_check=_agreement([e for e in groups if e["kind"] == Comparison.Kind.CROSS_CHECK]),
        pairs=sorted(pairs, key=lambda pair: pair["readers"]),
    )


def kappa(outcomes: Counter[tuple[str, str]]) -> float | None:
    """Cohen's kappa, from the number of slides for each pair of outcomes."""
    first: Counter[str] = Counter()
    other: Counter[str] = Counter()
    for (one, two), slides in outcomes.items():
        first[one] += slides
        other[two] += slides
    total = outcomes.total()
    alike = sum(slides for (one, two), slides in outcomes.items() if one == two)
    by_chance = sum(first[outcome] * other[outcome] for outcome in first)
    return None if by_chance == total**2 else (total * alike - by_chance) / (total**2 - by_chance)


def _agreement(groups: Iterable[Group]) -> Agreement:
    outcomes: Counter[tuple[str, str]] = Counter()
    answers: Counter[tuple[str, bool | None]] = Counter()
    for group in groups:
        outcomes[group["first_outcome"], group["other_outcome"]] += group["slides"]
        answers["detection", group["first_outcome"] == group["other_outcome"]] += group["slides"]
        for question in ("agrees", "same_species", "close_count"):
            answers[question, group[question]] += group["slides"]
    overall, detection, species, density = (
        share(answers[question, True], answers[question, True] + answers[question, False])
        for question in ("agrees", "detection", "same_species", "close_count")
    )
    return Agreement(
        overall=overall,
        detection=detection,
        species=species,
        density=density,
        kappa=kappa(outcomes),
    )
