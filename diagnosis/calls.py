"""Keeps the models' own call of each film of a slide, from its photos as they are analysed."""

from collections import defaultdict
from typing import Any, NamedTuple

from diagnosis.films import FILMS, NONE_SEEN, POSITIVE
from diagnosis.models import Analysis, BundleVersion, Patient, Slide, SlideCall
from diagnosis.models.overlaps import to_mask
from diagnosis.vision.slide_call import Counts, SlideRule, is_strong, photos_to_call

# The rule follows this many of the site's newest negative slides.
HEALTHY_SLIDES = 50


class _Photo(NamedTuple):
    pk: int
    film: str
    flags: list[str]
    bundle: int
    adapter: int | None
    suspects: int
    red_cells: int
    white_cells: int
    # What another photo counts. None for a photo that was never matched.
    shared: bytes | None
    shared_suspects: int | None
    shared_reference: int | None


COLUMNS = (
    "pk",
    "field__film",
    "flags",
    "bundle",
    "adapter",
    "suspects",
    "red_cells",
    "white_cells",
)
COLUMNS_SHARED = tuple(f"field__footprint__{name}" for name in _Photo._fields[len(COLUMNS) :])


def update(slide: Slide) -> bool:
    """Bring a locked slide's calls up to date, and tell whether any is positive.

    A settled call stays as it was, but goes if a photo that it rests on has left the slide.
    """
    if slide.state == Slide.State.IMPORTED:
        return False
    analyses = Analysis.objects.filter(field__slide=slide).order_by("pk")
    photos = [_Photo(*row) for row in analyses.values_list(*COLUMNS, *COLUMNS_SHARED)]
    calls = {call.film: call for call in slide.calls.all()}
    settled, present = _settled_films(slide), {str(photo.pk) for photo in photos}
    kept = [c for c in calls.values() if c.film in settled and c.strong_cells.keys() <= present]
    by_film = defaultdict(list)
    for photo in photos_to_call(photos):
        by_film[photo.film].append(photo)
    for film in sorted(by_film.keys() - settled):
        if made := _call(slide, film, by_film[film], calls.get(film)):
            kept.append(made)
    for call in calls.values():
        if call not in kept:
            call.delete()
    return any(call.outcome == POSITIVE for call in kept)


def _settled_films(slide: Slide) -> set[str]:
    """Find the films that had photos when the slide was signed, which the models may have learnt.

    A blind reading does not wait for the photos' analysis, so its call may be made after it.
    """
    result = slide.result
    if result is None or result.is_rapid_test:
        return set()
    is_as_first_signed = slide.state == Slide.State.SIGNED and result.status == result.Status.FINAL
    if slide.study_id and is_as_first_signed:
        return set()
    signed = slide.fields.filter(created_at__lte=result.signed_at)
    return set(signed.order_by().values_list("film", flat=True).distinct())


def _call(
    slide: Slide, film: str, photos: list[_Photo], call: SlideCall | None
) -> SlideCall | None:
    strong_cells = _strong_cells(photos, call.strong_cells if call else {})
    counts = Counts.total(_own_counts(photo, strong_cells[str(photo.pk)]) for photo in photos)
    if not any(counts):
        return None
    facts: dict[str, Any] = {"strong_cells": strong_cells, **counts._asdict()}
    facts |= {"bundle_id": photos[-1].bundle, "adapter_id": photos[-1].adapter}
    if call and all(getattr(call, name) == value for name, value in facts.items()):
        return call
    outcome, per_ul = _rule(slide, photos[-1]).call(counts)
    facts |= {"pk": call.pk if call else None, "outcome": outcome, "per_ul": per_ul}
    made = SlideCall(site_id=slide.site_id, slide=slide, film=film, **facts)
    made.save()
    return made


def _strong_cells(photos: list[_Photo], known: dict[str, list[int]]) -> dict[str, list[int]]:
    """Load only the cells of the analyses that are new to the call."""
    found = {str(photo.pk): known.get(str(photo.pk), []) for photo in photos}
    new = [photo.pk for photo in photos if photo.suspects and str(photo.pk) not in known]
    for pk, rows in Analysis.objects.filter(pk__in=new).values_list("pk", "cells"):
        found[str(pk)] = [i for i, cell in enumerate(Analysis.read_rows(rows)) if is_strong(cell)]
    return found


def _own_counts(photo: _Photo, strong: list[int]) -> Counts:
    shared = to_mask(photo.shared)
    return Counts(
        photo.suspects - (photo.shared_suspects or 0),
        sum(not shared >> index & 1 for index in strong),
        getattr(photo, FILMS[photo.film].reference) - (photo.shared_reference or 0),
    )


def _rule(slide: Slide, photo: _Photo) -> SlideRule:
    """Adjust the bundle's rule to the negative slides that were signed before this one came.

    In a blind study, those are the ones from before the study.
    """
    bundle = BundleVersion.objects.defer("card").get(pk=photo.bundle)
    before = slide.study.started_at if slide.study else slide.created_at
    healthy = SlideCall.objects.filter(
        site=slide.site_id,
        film=photo.film,
        bundle=bundle,
        adapter__isnull=photo.adapter is None,
        slide__result__outcome=NONE_SEEN,
        slide__result__signed_at__lt=before,
    ).exclude(slide__patient__split=Patient.Split.TEST)
    rows = healthy.order_by("-pk").values_list(*Counts._fields)[:HEALTHY_SLIDES]
    rule = SlideRule.of(photo.film, bundle.false_alarms, bundle.sensitivity)
    return rule.refitted([Counts(*row) for row in rows])
