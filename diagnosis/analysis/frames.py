"""Dropping a scan's frame that is poor, or that a sharper one replaces. No reviewer sees it."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction
from django.utils.translation import gettext as _

from diagnosis import rounds, storage
from diagnosis.analysis import claims, overlaps
from diagnosis.models import Field, Label, Reading, Slide, Verdict
from diagnosis.vision.analysis import THIN, Analysis
from labsite import audit
from labsite.models import AuditEntry, Site

# A photo loses grain and gains sharpness when it is shrunk for the models, and a frame does not.
# At a photo's limits, sound frames would be dropped, and their fields lost.
GRAIN_ALLOWANCE, BLUR_ALLOWANCE = 1.5, 1.05
# A dropped frame or two is no reason to doubt a scan.
LEAST_TO_WARN = 3
# So many in a row may be a whole film, however many frames the slide's other film has.
LONG_RUN = 6


def within_limits_for_video(found: Analysis, quality: Any) -> Analysis:
    """Take back the flags of a frame that only just earned them for grain or blur."""
    doubtful = {"noisy", "blurred"} & set(found.flags)
    if not doubtful:
        return found
    if found.film == THIN:
        noise, sharpness = quality.noise / GRAIN_ALLOWANCE, quality.sharpness * BLUR_ALLOWANCE
        allowed = replace(quality, noise=noise, sharpness=sharpness)
    else:
        # The soft specks of some cameras would cost a scan all its frames, and not a tenth.
        allowed = replace(quality, speck_sharpness=math.inf)
    excused = doubtful - set(allowed.flags())
    return replace(found, flags=tuple(flag for flag in found.flags if flag not in excused))


@transaction.atomic
def drop(field: Field, flags: Sequence[str] = ()) -> bool:
    """Delete a frame, unless a person has worked on it. `flags` say what is wrong with it."""
    slide = claims.lock_slide_of(field)
    this = Field.objects.filter(pk=field.pk, is_frame=True, film_is_given=False)
    is_judged = any(model.objects.filter(field=field).exists() for model in (Label, Verdict))
    is_signed_for = slide.readings.filter(finished_at__gte=field.created_at).exists()
    if is_judged or is_signed_for or slide.state != Slide.State.OPEN or not this.exists():
        return False
    after = {"slide": slide.pk, "flags": list(flags)}
    audit.record("field.dropped", field, site=slide.site, actor=None, after=after)
    overlaps.forget(field.pk)
    names = storage.delete_rows(this)
    if flags:
        slide.frames_dropped += 1
        slide.save(update_fields=["frames_dropped"])
    rounds.recount(slide)
    # Before the commit, so that a crash leaves no picture that erasure would not find.
    for name in names:
        default_storage.delete(name)
    return True


def drop_replaced(sharper: Field) -> None:
    """Drop the softer frames of a place, now that a frame with no fault stands for it."""
    with suppress(Field.DoesNotExist):  # Another worker dropped it, or its patient was erased.
        softer = Field.objects.get(pk=sharper.replaces or 0, slide=sharper.slide_id)
        if drop(softer):
            drop_replaced(softer)


def warning(slide: Slide) -> str:
    """Say so if most frames were dropped, or a long run, as when a film is crowded or unusual."""
    dropped = slide.frames_dropped
    if dropped < LEAST_TO_WARN:
        return ""
    kept = slide.fields.filter(is_frame=True, status=Field.Status.DONE).count()
    if dropped > kept:
        return _(
            "Most frames of the scan were dropped (%(dropped)d of %(all)d), and any parasites in "
            "them are not shown. Read the slide by eye, or take photos: they are kept even with a "
            "fault."
        ) % {"dropped": dropped, "all": dropped + kept}
    if (run := min(dropped, _longest_gap(slide))) >= LONG_RUN:
        return _(
            "The scan dropped %(n)d frames in a row, and any parasites in them are not shown. Read "
            "that part of the slide by eye, or take photos: they are kept even with a fault."
        ) % {"n": run}
    return ""


def _longest_gap(slide: Slide) -> int:
    """Fields are numbered as they come, and a dropped frame's number is not used again."""
    numbers = slide.fields.order_by("number").values_list("number", flat=True)
    ends = [0, *numbers, slide.last_field_number + 1]
    return max(later - earlier - 1 for earlier, later in pairwise(ends))


def warn_signer(reading: Reading, **kwargs: Any) -> str:
    return warning(reading.slide) if reading.is_diagnostic else ""


def why_dropped(site: Site, field_ids: Collection[int]) -> dict[int, list[str]]:
    """Give the flags of those of these fields that were dropped."""
    entries = AuditEntry.objects.filter(
        site=site,
        action="field.dropped",
        target_type=Field._meta.label_lower,
        target_id__in=map(str, field_ids),
    )
    return {int(pk): after["flags"] for pk, after in entries.values_list("target_id", "after")}
