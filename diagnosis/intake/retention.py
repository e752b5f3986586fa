"""Deletes whole photos once they are older than a site keeps them.

Previews, cell pictures, labels and results stay. So does a photo that is still needed: on a slide
that is not signed, checked whole for learning, or the only source of a result's example cell.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import timedelta

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.db.models.functions import TruncDate
from django.utils import timezone

from diagnosis import storage
from diagnosis.analysis import crops
from diagnosis.models import Field, Reading, Result, Slide
from diagnosis.vision import images
from labsite import audit, clock
from labsite.models import Site

# Higher layers add functions that give the ids of a site's fields whose photos they need.
KEEPERS: list[Callable[[Site], Iterable[int]]] = []
# A longer pause between two days with photos may be a jump of the clock, so it ages no photo.
LONGEST_PAUSE = timedelta(days=14)
# Then the worker is free for its other jobs. The next run goes on.
TURN_SECONDS = 20


def delete_old_photos() -> int:
    """Delete what is due at every site that has set a limit, and return how many photos."""
    if clock.doubt():
        return 0
    deleted = 0
    for site in Site.objects.filter(keep_photos_days__isnull=False):
        due = _due(site)
        if not due.exists():
            continue
        kept, examples = wanted_by_keepers(site), example_boxes(site)
        wanted = {slide for pk, slide in due.values_list("pk", "slide") if pk not in kept}
        end = time.monotonic() + TURN_SECONDS
        # Newest first, so that the old photos which must stay never use up the turn.
        for slide_id in sorted(wanted, reverse=True):
            if time.monotonic() > end:
                break
            deleted += _delete_of_slide(slide_id, due, kept, examples)
    return deleted


def wanted_by_keepers(site: Site) -> set[int]:
    return {pk for keeper in KEEPERS for pk in keeper(site)}


def _due(site: Site) -> QuerySet[Field]:
    limit = timedelta(days=site.keep_photos_days or 0)
    cutoff = timezone.now() - limit
    readings = Reading.objects.filter(slide=OuterRef("slide")).exclude(kind=Reading.Kind.PRACTICE)
    return Field.objects.filter(
        ~Exists(readings.filter(Q(finished_at=None) | Q(finished_at__gt=cutoff)))
        & Q(slide__state=Slide.State.SIGNED)
        | Q(slide__state__in=Slide.CANCELLED),
        site=site,
        pk__lte=_last_old_field(site, limit),
        created_at__lte=cutoff,
        photo_deleted_at=None,
        checked_in=None,
        status=Field.Status.DONE,
    )


def _last_old_field(site: Site, limit: timedelta) -> int:
    """Return the newest field after which the lab has been at work for `limit`, or 0.

    This goes by the order of the uploads and the steps between their days, so that a clock which
    jumped ahead, or showed 2010 for a while, makes no photo look old.
    """
    days = Field.objects.filter(site=site).annotate(day=TruncDate("created_at")).values_list("day")
    age, later = timedelta(), timezone.localdate()
    for day, last in days.annotate(last=Max("pk")).order_by("-last"):
        if timedelta() < later - day <= LONGEST_PAUSE:
            age += later - day
        if age > limit:
            return int(last)
        later = day
    return 0


def example_boxes(site: Site) -> dict[int, set[tuple[int, ...]]]:
    """Gather the cells that any version of a result shows, by field."""
    boxes = defaultdict(set)
    shown = Result.objects.filter(site=site).values_list("snapshot__examples", flat=True)
    for examples in shown.iterator():
        for example in examples or ():
            boxes[example["field"]].add(tuple(example["box"]))
    return boxes


@transaction.atomic
def _delete_of_slide(
    slide_id: int, due: QuerySet[Field], kept: set[int], examples: dict[int, set[tuple[int, ...]]]
) -> int:
    slide = Slide.objects.locked(slide_id)
    fields = [
        field
        for field in due.filter(slide=slide).select_related("analysis")
        if field.pk not in kept and can_do_without_photo(field, examples.get(field.pk, set()))
    ]
    if fields:
        ids = [field.pk for field in fields]
        Field.objects.filter(pk__in=ids).update(image="", photo_deleted_at=timezone.now())
        audit.record(
            "slide.photos_deleted", slide, site=slide.site, actor=None, after={"fields": ids}
        )
    # Before the commit: after a crash the next run finishes the work, and no file is left behind.
    for field in fields:
        default_storage.delete(field.image.name or "")
    return len(fields)


def can_do_without_photo(field: Field, examples: set[tuple[int, ...]]) -> bool:
    analysis = field.analysis
    if not examples <= set(crops.tiled_boxes(analysis)):
        return False
    try:
        images.decode(storage.read(analysis.preview.name), images.MIN_SIDE)
        for tile in crops.stored_tiles(analysis) if analysis.tiles else ():
            if isinstance(tile, bytes):
                images.decode(tile)
    except (FileNotFoundError, images.ImageError):
        return False
    return True
