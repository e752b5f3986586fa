"""What learning has changed for a site, measured on the slides that it signed afterwards."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import OuterRef, QuerySet, Subquery

from diagnosis.models import Analysis, Result
from diagnosis.models.bundles import THIN_FILM, Deployment
from labsite.models import Site

COMPARED_SLIDES = 30
PLOTTED_SLIDES = 300
MOST_POINTS = 15
# Slides that were read at the eyepiece alone are passed over, but only this far back.
SEARCHED_RESULTS = 1500


class SignedSlide(NamedTuple):
    # Of its first photo. The models then in use are the ones that it measures.
    analysed_at: datetime
    signed_at: datetime
    suggested: int
    parasites: int
    false_alarms: int


@dataclass(frozen=True)
class Figures:
    slides: int
    # Of the parasites that reviewers confirmed, those that the model had suggested.
    suggested: int
    parasites: int
    false_alarms: int

    @classmethod
    def of(cls, slides: Iterable[SignedSlide]) -> "Figures":
        rows = [(1, *each[2:]) for each in slides] or [(0, 0, 0, 0)]
        return cls(*map(sum, zip(*rows, strict=True)))

    @property
    def share(self) -> float | None:
        return self.suggested / self.parasites if self.parasites else None

    @property
    def in_ten(self) -> int | None:
        """Never 10 while a parasite was missed."""
        if self.share is None:
            return None
        return 10 if self.share == 1 else min(round(10 * self.share), 9)

    @property
    def alarms_a_slide(self) -> float:
        return self.false_alarms / max(self.slides, 1)


class Point(NamedTuple):
    first: datetime
    last: datetime
    figures: Figures
    has_learnt: bool


class Progress:
    def __init__(self, site: Site, film: str) -> None:
        self.film = film
        self.results = Result.objects.filter(site=site)
        self.slides = _load(self.results, film, PLOTTED_SLIDES)
        first = Deployment.objects.filter(site=site, bundle__film=film).order_by("pk").first()
        self.began = first.created_at if first else None

    def compared(self) -> tuple[Figures, Figures]:
        """Give the figures of the last slides before the first change, and of the last since."""
        before = [each for each in self.slides if not self._has_learnt(each)]
        if self.began and len(before) < COMPARED_SLIDES:
            before = _load(
                self.results.filter(signed_at__lt=self.began), self.film, COMPARED_SLIDES
            )
        after = [each for each in self.slides if self._has_learnt(each)]
        return Figures.of(before[-COMPARED_SLIDES:]), Figures.of(after[-COMPARED_SLIDES:])

    def points(self) -> list[Point]:
        """Group the slides for a plot. No group spans the first change."""
        size, points = max(math.ceil(len(self.slides) / MOST_POINTS), 1), []
        for has_learnt in (False, True):
            side = [each for each in self.slides if self._has_learnt(each) == has_learnt]
            for start in range(0, len(side), size):
                group = side[start : start + size]
                times = [each.signed_at for each in group]
                points.append(Point(min(times), max(times), Figures.of(group), has_learnt))
        return points

    def after_each(self, times: list[datetime]) -> dict[datetime, Figures]:
        """Give the figures of the slides that were analysed between each time and the next."""
        ordered = sorted(times)
        groups: list[list[SignedSlide]] = [[] for _ in range(len(ordered) + 1)]
        for slide in self.slides:
            groups[bisect_right(ordered, slide.analysed_at)].append(slide)
        return dict(zip(ordered, map(Figures.of, groups[1:]), strict=True))

    def _has_learnt(self, slide: SignedSlide) -> bool:
        return self.began is not None and slide.analysed_at >= self.began


def _load(results: QuerySet[Result], film: str, most: int) -> list[SignedSlide]:
    """Read the newest results, and list them by the time of their analysis."""
    newest = results.order_by("-signed_at").values_list("pk", flat=True)[:SEARCHED_RESULTS]
    with_photos = Result.objects.current().filter(pk__in=list(newest), snapshot__method="photos")
    ids = list(with_photos.order_by("-signed_at").values_list("pk", flat=True)[:most])
    analyses = Analysis.objects.filter(field__slide=OuterRef("slide")).order_by("created_at")
    rows: QuerySet[Any] = Result.objects.filter(pk__in=ids).annotate(
        analysed_at=Subquery(analyses.values("created_at")[:1])
    )
    slides = []
    for analysed_at, signed_at, whole, by_film in rows.values_list(
        "analysed_at", "signed_at", "snapshot__model", "snapshot__model_by_film"
    ):
        # Earlier releases photographed thin films only.
        if model := (by_film or {THIN_FILM: whole}).get(film):
            counts = model["confirmed"], model["confirmed"] + model["missed"], model["dismissed"]
            slides.append(SignedSlide(analysed_at or signed_at, signed_at, *counts))
    return sorted(slides)
