"""What reviewers decided on a site's slides, apart for those that its learning took part in."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Count, Q, QuerySet

from diagnosis.analysis import deployments
from diagnosis.models import Analysis, Label, Result, Slide
from diagnosis.models.bundles import THIN_FILM
from diagnosis.review.state import CONFIRMING
from labsite.models import Site

COMPARED_SLIDES = 30
# Slides that were read at the eyepiece alone are passed over, but only this far back.
SEARCHED_SLIDES = 1000


class ReviewCounts(NamedTuple):
    """Plain counts of the cells in the photos that counted."""

    slides: int = 0
    parasites: int = 0
    # Of those, the ones that were accepted with their page, and the ones that were no suspects.
    in_batch: int = 0
    missed: int = 0
    # Suspects that a reviewer dismissed, and those that nobody called either way.
    dismissed: int = 0
    unjudged: int = 0

    @classmethod
    def total(cls, parts: Iterable["ReviewCounts"]) -> "ReviewCounts":
        return cls(*map(sum, zip(cls(), *parts, strict=True)))


class SignedSlide(NamedTuple):
    received_at: datetime
    # A photo of it was read with an adapter, or by a retrained bundle.
    has_learnt: bool
    decisions: ReviewCounts


class Progress:
    def __init__(self, site: Site, film: str) -> None:
        self.site, self.film = site, film
        self.slides = _load(Slide.objects.filter(site=site), film, 2 * COMPARED_SLIDES)

    def compared(self) -> tuple[ReviewCounts, ReviewCounts]:
        """Sum the newest slides that were read without learning, and the newest read with it."""
        plain = [each for each in self.slides if not each.has_learnt]
        changes = deployments.history(self.site.pk, self.film)
        first = changes.exclude(adapter=None, bundle__parent=None).last()
        if first and len(plain) < COMPARED_SLIDES and self.slides:
            before = min(first.created_at, self.slides[-1].received_at)
            older = Slide.objects.filter(site=self.site, created_at__lt=before)
            plain += [s for s in _load(older, self.film, COMPARED_SLIDES) if not s.has_learnt]
        learnt = [each for each in self.slides if each.has_learnt]
        return _total(plain), _total(learnt)


def _total(slides: list[SignedSlide]) -> ReviewCounts:
    return ReviewCounts.total(each.decisions for each in slides[:COMPARED_SLIDES])


def _load(slides: QuerySet[Slide], film: str, most: int) -> list[SignedSlide]:
    """Read the newest slides that have a result and photos of this film, the newest first."""
    signed = slides.exclude(result=None).order_by("-created_at", "-pk")
    newest = list(signed.values_list("pk", flat=True)[:SEARCHED_SLIDES])
    with_photos = signed.filter(pk__in=newest, fields__film=film).distinct()
    chosen = with_photos.exclude(result__status=Result.Status.VOID).values_list("result", flat=True)
    results: QuerySet[Any] = Result.objects.filter(pk__in=list(chosen[:most]))
    rows = list(results.values_list("slide", "slide__created_at", "reading", "snapshot"))
    analyses = Analysis.objects.filter(field__slide__in=[row[0] for row in rows], field__film=film)
    learnt = analyses.filter(Q(adapter__isnull=False) | Q(bundle__parent__isnull=False))
    learnt_fields = set(learnt.values_list("field", flat=True))
    in_batch = _accepted_in_batch([row[2] for row in rows], film)
    found = []
    for _slide, received_at, reading, snapshot in rows:
        # Earlier releases photographed thin films only.
        model = snapshot.get("model_by_film", {THIN_FILM: snapshot.get("model")}).get(film)
        if model and (fields := snapshot["counted_fields"]):
            decisions = ReviewCounts(
                slides=1,
                parasites=model["confirmed"] + model["missed"],
                in_batch=sum(in_batch[reading, field] for field in fields),
                missed=model["missed"],
                dismissed=model["dismissed"],
                unjudged=model["suspects"] - model["confirmed"] - model["dismissed"],
            )
            found.append(SignedSlide(received_at, not learnt_fields.isdisjoint(fields), decisions))
    return sorted(found, reverse=True)


def _accepted_in_batch(readings: list[int], film: str) -> Counter[tuple[int, int]]:
    """Count, for each reading and field, the parasites that were not confirmed one by one."""
    labels = Label.objects.filter(
        reading__in=readings, field__film=film, name=Label.Name.INFECTED, source__in=CONFIRMING
    )
    rows = labels.filter(singly=False).values_list("reading", "field").annotate(Count("pk"))
    return Counter({(reading, field): count for reading, field, count in rows})
