"""Deletes the frames of a signed scan that nothing needs, once the month's cross-checks are done.

A spare frame keeps its analysis, its labels, a thumbnail and the tiles that a person judged.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime

from dateutil.relativedelta import relativedelta
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Exists, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from diagnosis.analysis import crops
from diagnosis.intake import retention
from diagnosis.models import Analysis, Field, Label, Reading, Slide
from diagnosis.quality import sampling
from diagnosis.quality.models import CrossCheck
from diagnosis.staging import Staging, staging
from diagnosis.vision.images import ImageError
from labsite import audit, clock
from labsite.models import Site

# Higher layers add functions that give the ids of a site's fields that were drawn for a check.
CHECKS: list[Callable[[Site], Iterable[int]]] = []
# Learning keeps a slide's frames with the most labels, up to this size with their tiles.
BYTES_FOR_LEARNING = 6 * 2**20
# Checks that nobody does, as in a lab with one reviewer, then hold back only their own slides.
MONTHS_FOR_CHECKS = 3
UNFINISHED = (CrossCheck.State.WAITING, CrossCheck.State.DISPUTED)


def clear_due() -> int:
    """Delete what is due at every site, and return how many frames."""
    if clock.doubt():
        return 0
    cleared = 0
    for site in Site.objects.filter(keep_scan_frames=False):
        sampling.draw_last_month(site)
        due = _due(site)
        if not (slide_ids := sorted(set(due.values_list("slide", flat=True)), reverse=True)):
            continue
        due = due.exclude(pk__in=[pk for drawn in CHECKS for pk in drawn(site)])
        wanted, examples = retention.wanted_by_keepers(site), retention.example_boxes(site)
        end = time.monotonic() + retention.TURN_SECONDS
        for slide_id in slide_ids:
            if time.monotonic() > end:
                break
            cleared += _clear_slide(slide_id, due.filter(slide=slide_id), wanted, examples)
    return cleared


def _due(site: Site) -> QuerySet[Field]:
    recent = Q(finished_at=None) | Q(finished_at__gte=_checked_until(site))
    readings = Reading.objects.filter(recent, slide=OuterRef("slide"), kind__in=Reading.DIAGNOSTIC)
    frames = Field.objects.filter(
        site=site, is_frame=True, photo_deleted_at=None, checked_in=None, status=Field.Status.DONE
    )
    return frames.filter(~Exists(readings), slide__state=Slide.State.SIGNED).exclude(
        slide__cross_check__state__in=UNFINISHED
    )


def _checked_until(site: Site) -> datetime:
    """Return the start of the first month whose cross-checks are not done."""
    month = timezone.localdate(None, site.zone).replace(day=1)
    unfinished = CrossCheck.objects.filter(
        site=site,
        state__in=UNFINISHED,
        sample__month__gte=month - relativedelta(months=MONTHS_FOR_CHECKS),
    )
    first = unfinished.aggregate(first=Min("sample__month"))["first"] or month
    return site.start_of(first)


def _clear_slide(
    slide_id: int, due: QuerySet[Field], wanted: set[int], examples: dict[int, set[tuple[int, ...]]]
) -> int:
    labels = set(Label.objects.filter(field__in=due).values_list("field", "key"))
    spare = _beyond_learning(due, wanted, Counter(pk for pk, _key in labels))
    smaller = {}
    with staging() as files:
        for frame in due.filter(pk__in=spare).select_related("analysis"):
            shown = examples.get(frame.pk, set())
            if retention.can_do_without_photo(frame, shown):
                tiled = zip(frame.analysis.tiled, crops.tiled_boxes(frame.analysis), strict=True)
                kept = [i for i, box in tiled if (frame.pk, str(i)) in labels or box in shown]
                with suppress(FileNotFoundError, ImageError):  # `smearlab verify` reports these.
                    smaller[frame] = _shrink(frame, kept, files)
        if not smaller:
            return 0
        with transaction.atomic():
            slide, ids = Slide.objects.locked(slide_id), [frame.pk for frame in smaller]
            # The slide may have been reopened meanwhile. The next run looks again.
            if due.filter(pk__in=ids).count() < len(ids):
                return 0
            Field.objects.filter(pk__in=ids).update(image="", photo_deleted_at=timezone.now())
            names = [frame.image.name for frame in smaller]
            for frame, columns in smaller.items():
                Analysis.objects.filter(field=frame).update(**columns)
                names += [frame.analysis.preview.name, frame.analysis.tiles.name]
            audit.record(
                "slide.photos_deleted", slide, site=slide.site, actor=None, after={"fields": ids}
            )
            files.keep()
    for name in filter(None, names):
        default_storage.delete(name)
    return len(ids)


def _beyond_learning(due: QuerySet[Field], wanted: set[int], labels: Counter[int]) -> list[int]:
    spare, room = [], BYTES_FOR_LEARNING
    frames = due.values_list("pk", "image", "analysis__preview", "analysis__tiles")
    for pk, photo, *others in sorted(frames, key=lambda row: -labels[row[0]]):
        if pk in wanted and labels[pk] and room >= 0 and default_storage.exists(photo):
            stored = [photo, *(name for name in others if name and default_storage.exists(name))]
            room -= sum(map(default_storage.size, stored))
            if room >= 0:
                continue
        spare.append(pk)
    return spare


def _shrink(frame: Field, tiled: list[int], files: Staging) -> dict[str, object]:
    """Write a thumbnail and a file of just these tiles, and return the analysis's new columns.

    The tiles keep their bytes, since a result prints its example cells from them.
    """
    thumbnail = crops.thumbnail_of(crops.open_to_crop(frame))
    tiles = b"".join(crops.tiles_of(frame.analysis, tiled).values())
    return {
        "preview": files.write(frame.site_id, "previews", thumbnail),
        "tiles": files.write(frame.site_id, "tiles", tiles) if tiles else "",
        "tiled": tiled,
    }
