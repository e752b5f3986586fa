"""Practice scores, set against the levels of WHO's competence assessment for microscopists."""

from collections import defaultdict
from datetime import datetime
from typing import Any, TypedDict

from django.db.models import F, Window
from django.db.models.functions import RowNumber

from diagnosis.quality.models import Attempt
from labsite.models import Site, User

# For each skill, the percentage of right marks that levels 1, 2 and 3 need. Less is level 4.
LEVELS = {"detection": (90, 80, 70), "species": (90, 80, 70), "density": (50, 40, 30)}
# Older attempts drop out, so that early mistakes do not hold a trainee back for ever.
LATEST = 50
LEAST_MARKS = 10


class Skill(TypedDict):
    right: int
    marked: int
    percent: float | None
    # None with too few marks.
    level: int | None


class Score(TypedDict):
    username: str
    name: str
    detection: Skill
    species: Skill
    density: Skill
    # That of the weakest skill. 1 is the best.
    level: int | None
    last_at: datetime


def scores(site: Site, user: User | None = None) -> list[Score]:
    """The score of each trainee at a site, or of `user` alone."""
    counted = Attempt.objects.filter(
        site=site, exclusion="", detection__isnull=False, result__slide__result=F("result")
    )
    if user:
        counted = counted.filter(reading__reader=user)
    latest = counted.annotate(
        place=Window(RowNumber(), partition_by="reading__reader", order_by="-pk")
    ).filter(place__lte=LATEST)
    by_reader = defaultdict(list)
    for row in latest.values("reading__reader", "reading__finished_at", *LEVELS):
        by_reader[row["reading__reader"]].append(row)
    people = User.objects.filter(pk__in=by_reader).order_by("username")
    return [_score(person, by_reader[person.pk]) for person in people]


def skill(name: str, marks: list[bool | None]) -> Skill:
    right, marked = marks.count(True), len(marks) - marks.count(None)
    level = 1 + sum(100 * right < needed * marked for needed in LEVELS[name])
    return Skill(
        right=right,
        marked=marked,
        percent=100 * right / marked if marked else None,
        level=level if marked >= LEAST_MARKS else None,
    )


def _score(person: User, attempts: list[Any]) -> Score:
    detection, species, density = (skill(name, [row[name] for row in attempts]) for name in LEVELS)
    levels = [each["level"] for each in (detection, species, density) if each["level"]]
    return Score(
        username=person.username,
        name=str(person),
        detection=detection,
        species=species,
        density=density,
        level=max(levels) if len(levels) == len(LEVELS) else None,
        last_at=max(row["reading__finished_at"] for row in attempts),
    )
