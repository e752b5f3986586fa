"""Matches each analysed photo with the others of its slide, so that no cell is counted twice.

This is the models' view, in which every photo counts. `review.sharing` lays a reading over it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet

from diagnosis import rounds
from diagnosis.analysis import crops
from diagnosis.films import FILMS
from diagnosis.models import Analysis, Field, Footprint, Overlap, PhotoLandmarks, Result, Slide
from diagnosis.models.overlaps import mask_of, to_bits, to_mask, to_matrix
from diagnosis.vision import shared_cells
from diagnosis.vision.analysis import INFECTED
from diagnosis.vision.arrays import Array, Boxes
from diagnosis.vision.landmarks import Landmarks
from diagnosis.vision.photo_index import PhotoIndex


class Counts(NamedTuple):
    """Reference cells are a thin film's red cells, or a thick film's white cells."""

    reference: int
    suspects: int
    doubtful: int


class Cells(NamedTuple):
    boxes: Boxes
    # A mask of the cells of each kind, in the order of `Counts`.
    kinds: tuple[int, int, int]
    # 2 for an image with no fault, 1 for a flagged one, and 0 if that shows no cell at all.
    soundness: int
    # The larger photo counts what two show equally well, and else the earlier.
    rank: tuple[int, int]

    def count_in(self, mask: int) -> Counts:
        return Counts(*((kind & mask).bit_count() for kind in self.kinds))


class _Photo(NamedTuple):
    """A key for caches, which holds even if a restored database gives the id to another photo."""

    pk: int
    fingerprint: str


def prepare(slide_id: int) -> None:
    """Find the landmarks that a slide's analysed photos lack. It needs no lock, and may be slow."""
    lacking = Field.objects.filter(slide=slide_id, status=Field.Status.DONE, landmarks=None)
    for field in lacking.exclude(slide__state=Slide.State.IMPORTED).exclude(analysis=None):
        try:
            landmarks = Landmarks.of(crops.open_preview(field))
        except crops.PictureUnavailable:
            landmarks = Landmarks.none(field.width, field.height)
        with suppress(IntegrityError), transaction.atomic():  # Erased, or another worker was first.
            PhotoLandmarks.objects.create(field=field, data=landmarks.pack())


def note(field: Field, landmarks: Landmarks, slide: Slide) -> None:
    """Match a photo that was just analysed. The slide is locked."""
    if slide.state != Slide.State.IMPORTED:
        PhotoLandmarks.objects.update_or_create(field=field, defaults={"data": landmarks.pack()})
        _match_new(slide.pk)


def match_waiting() -> bool:
    """Match one slide that an earlier release analysed and left in the queue, if there is one."""
    waiting = Footprint.objects.filter(outline__isnull=True)
    if slide_id := waiting.values_list("field__slide", flat=True).first():
        prepare(slide_id)
        with transaction.atomic():
            slide = Slide.objects.locked(slide_id)
            if slide.state in Slide.QUEUED and _match_new(slide_id):
                rounds.recount(slide)
            waiting.filter(field__slide=slide).delete()  # It was signed first.
    return bool(slide_id)


def follow_move(field_ids: Collection[int], target: Slide) -> None:
    """Give moved photos' cells back to the photos they left, and match them on their new slide."""
    left = Overlap.objects.filter(photo__in=field_ids).values_list("other", flat=True)
    _update_footprints({*field_ids, *left})
    # Photos that move together keep their overlaps, which spares matching a whole slide again.
    analysed = target.fields.filter(status=Field.Status.DONE)
    if analysed.exclude(pk__in=field_ids, footprint__outline__isnull=False).exists():
        Footprint.objects.filter(pk__in=field_ids).update(outline=None)
        _match_new(target.pk)


def forget(field_id: int) -> None:
    """Give a photo's cells back to the others, before its analysis is deleted."""
    left = list(_neighbours(field_id))
    Footprint.objects.filter(pk=field_id).delete()
    _update_footprints(left)


def forget_landmarks(result: Result, **kwargs: Any) -> None:
    PhotoLandmarks.objects.filter(field__slide=result.slide_id).delete()


def own_counts(fields: Iterable[Field]) -> dict[int, Counts]:
    """Count each cell once among these analysed fields of one slide, as if it had no others."""
    analyses = {field.pk: field.analysis for field in fields}
    footprints = Footprint.objects.filter(pk__in=analyses).exclude(shared=b"")
    columns = ("pk", "shared_reference", "shared_suspects", "shared_doubtful")
    shared = {pk: Counts(*counts) for pk, *counts in footprints.values_list(*columns)}
    outside = Overlap.objects.filter(photo__in=shared).exclude(other__in=analyses)
    if freed := set(outside.exclude(shared=b"").values_list("photo", flat=True)):
        masks = _masks(Overlap.objects.filter(photo__in=freed, other__in=analyses))
        shared |= {pk: cells.count_in(masks[pk]) for pk, cells in cells_of(freed).items()}
    counts = {}
    for pk, each in analyses.items():
        whole = (getattr(each, FILMS[each.field.film].reference), each.suspects, each.doubtful)
        counts[pk] = Counts(*np.subtract(whole, shared.get(pk, 0)).tolist())
    return counts


def cells_of(field_ids: Collection[int]) -> dict[int, Cells]:
    rows = Analysis.objects.filter(field__in=field_ids).values_list("field", "pk", "created_at")
    return {field_id: _stored_cells(pk, created_at) for field_id, pk, created_at in rows}


def _match_new(slide_id: int) -> bool:
    """Match the slide's photos that were not matched yet, and tell whether any overlaps."""
    prepare(slide_id)
    fields = Field.objects.filter(slide=slide_id, status=Field.Status.DONE, landmarks__isnull=False)
    new = set(fields.filter(footprint__outline__isnull=True).values_list("pk", flat=True))
    rows = fields.values_list("pk", "fingerprint", "film")
    films = {_Photo(pk, fingerprint): film for pk, fingerprint, film in rows}
    index = _index(slide_id)
    index.add((photo, _landmarks(photo)) for photo in films if photo not in index.outlines)
    changed: set[int] = set()
    for photo in [each for each in films if each.pk in new]:
        matched = [each for each in films if each.pk not in new and films[each] == films[photo]]
        changed |= _match(photo, matched, index)
        new.remove(photo.pk)
    _update_footprints(changed)
    return bool(changed)


def _match(photo: _Photo, others: list[_Photo], index: PhotoIndex[_Photo]) -> set[int]:
    """Store a photo's overlaps with these others, and return the fields that have a new one."""
    by_id = {other.pk: other for other in others}

    def neighbours(of: _Photo) -> dict[_Photo, Array]:
        return {by_id[pk]: matrix for pk, matrix in _neighbours(of.pk).items() if pk in by_id}

    outline = index.outlines[photo].tolist()
    Footprint.objects.update_or_create(field_id=photo.pk, defaults={"outline": outline})
    # Workers may finish out of order, so the photos taken next to this one need not be the last.
    place = sum(other.pk < photo.pk for other in others)
    found = index.overlaps(_landmarks(photo), others, place, _landmarks, neighbours)
    if not found:
        return set()
    _store_overlaps(photo, found, index)
    return {photo.pk, *(other.pk for other in found)}


def _store_overlaps(photo: _Photo, found: dict[_Photo, Array], index: PhotoIndex[_Photo]) -> None:
    cells = cells_of([each.pk for each in (photo, *found)])

    def view(of: _Photo) -> shared_cells.View:
        own = cells[of.pk]
        return shared_cells.View(own.boxes, index.outlines[of], own.soundness, own.rank)

    def row(ours: _Photo, theirs: _Photo, matrix: Array, left_out: Array) -> Overlap:
        stored, shared = matrix[:2].astype("<f4").tobytes(), to_bits(mask_of(left_out))
        return Overlap(photo_id=ours.pk, other_id=theirs.pk, matrix=stored, shared=shared)

    rows = []
    for other, matrix in found.items():
        ours, theirs = shared_cells.left_out(view(photo), view(other), matrix)
        rows += [row(photo, other, matrix, ours), row(other, photo, np.linalg.inv(matrix), theirs)]
    # Two photos that have shared a slide before keep what was found then.
    Overlap.objects.bulk_create(rows, ignore_conflicts=True)


def _update_footprints(field_ids: Collection[int]) -> None:
    masks = _masks(
        Overlap.objects.filter(photo__in=field_ids, other__field__slide=F("photo__field__slide"))
    )
    stored = Footprint.objects.filter(pk__in=field_ids).values_list("pk", "shared")
    for pk, cells in cells_of([pk for pk, bits in stored if to_mask(bits) != masks[pk]]).items():
        counts = {f"shared_{kind}": n for kind, n in cells.count_in(masks[pk])._asdict().items()}
        Footprint.objects.filter(pk=pk).update(shared=to_bits(masks[pk]), **counts)


def _masks(overlaps: QuerySet[Overlap]) -> dict[int, int]:
    masks: dict[int, int] = defaultdict(int)
    for pk, bits in overlaps.values_list("photo", "shared"):
        masks[pk] |= to_mask(bits)
    return masks


def _neighbours(field_id: int) -> dict[int, Array]:
    rows = Overlap.objects.filter(photo=field_id).values_list("other", "matrix")
    return {other: to_matrix(matrix) for other, matrix in rows}


@lru_cache(maxsize=4)
def _index(slide_id: int) -> PhotoIndex[_Photo]:
    """This process's index of a slide. Only the holder of the slide's lock may use it."""
    return PhotoIndex()


@lru_cache(maxsize=48)
def _landmarks(photo: _Photo) -> Landmarks:
    data = PhotoLandmarks.objects.values_list("data", flat=True).get(pk=photo.pk)
    return Landmarks.unpack(bytes(data))


@lru_cache(maxsize=256)
def _stored_cells(pk: int, created_at: datetime) -> Cells:
    """Load an analysis once. The time tells it from an earlier one that had its id."""
    analysis = Analysis.objects.select_related("field", "bundle").defer("bundle__card").get(pk=pk)
    field, cells, doubt = analysis.field, analysis.model_cells, analysis.bundle.doubt_threshold
    reference = FILMS[field.film].reference_labels
    kinds = [(c.label in reference, c.label == INFECTED, c.is_doubtful(doubt)) for c in cells]
    first, second, third = map(mask_of, np.array(kinds, bool).reshape(-1, 3).T)
    return Cells(
        boxes=np.array([cell.box for cell in cells], np.float32).reshape(-1, 4),
        kinds=(first, second, third),
        soundness=int(bool(cells)) if analysis.flags else 2,
        rank=(field.width * field.height, -field.pk),
    )
