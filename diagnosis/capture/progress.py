"""How the slide on a device's screen is getting on: its counts, photos, frames and suspects."""

import base64
import heapq
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from functools import lru_cache
from typing import Any

from django.utils.translation import gettext as _

from diagnosis.analysis import crops, flags, frames
from diagnosis.intake import photo_counts
from diagnosis.models import Analysis, Field, Slide
from diagnosis.models.overlaps import Footprint, to_mask
from diagnosis.vision import images
from diagnosis.vision.analysis import INFECTED, Cell
from labsite.models import User

BEST_SUSPECTS = 8


def of_slide(
    slide: Slide, user: User, awaited: Collection[int], pictures: Collection[str]
) -> dict[str, Any]:
    """`awaited` are the frames to report on. The device already has the suspects in `pictures`."""
    is_blinded = slide.hides_model or slide.is_blinded_for(user)
    fields = list(slide.fields.select_related("analysis").defer("analysis__cells"))
    good = [f for f in fields if not _faults(f) and (is_blinded or not f.rejection)]
    return {
        "name": slide.patient.identity.name,
        "retention": _retention(slide),
        "fields": [_photo(field, is_blinded) for field in fields if not field.is_frame],
        "totals": [asdict(each) for each in photo_counts.progress(slide.site, good)],
        "frames": _frames(slide, [field for field in fields if field.is_frame], awaited),
        "suspects": None if is_blinded else _best_suspects(good, pictures),
    }


def _retention(slide: Slide) -> str:
    if slide.site.keep_scan_frames:
        return _("This site keeps every frame of a scan.")
    return _(
        "A scan’s frames are kept until the month’s cross-checks are done. After that, only those "
        "that the result, a field check or learning needs are kept. Photos that you take stay."
    )


def _faults(field: Field) -> list[str]:
    return field.analysis.flags if hasattr(field, "analysis") else []


def _advice(faults: list[str], instead: dict[str, str] | None = None) -> str:
    return " ".join(
        (instead or {}).get(fault["code"], f"{fault['name']}. {fault['advice']}")
        for fault in flags.describe(faults)
    )


def _photo(field: Field, is_blinded: bool) -> dict[str, Any]:
    analysis = getattr(field, "analysis", None)
    return {
        "id": field.pk,
        "status": field.status,
        "cells": photo_counts.cells_in(field) if analysis else "",
        "suspects": analysis.suspects if analysis and not is_blinded else None,
        "advice": _advice(_faults(field)),
        "error": field.get_failure_display(),
        "rejection": "" if is_blinded else field.rejection,
    }


def _frames(slide: Slide, kept: list[Field], awaited: Collection[int]) -> dict[str, Any]:
    gone = set(awaited) - {frame.pk for frame in kept}
    for_video = {
        "low_resolution": _(
            "There are too few pixels on a cell. Zoom in, or use a camera with more pixels."
        ),
        "unknown_film": _("It showed neither a thin nor a thick film."),
        "compressed": _("The video is too compressed. Choose a higher quality for the camera."),
    }
    return {
        "kept": len(kept),
        "lost": slide.frames_dropped,
        "warning": frames.warning(slide),
        "waiting": [frame.pk for frame in kept if frame.is_waiting],
        "dropped": [
            {"id": pk, "flags": faults, "advice": _advice(faults, for_video)}
            for pk, faults in sorted(frames.why_dropped(slide.site, gone).items())
        ],
    }


def _best_suspects(fields: list[Field], pictures: Collection[str]) -> list[dict[str, str]]:
    masks = Footprint.objects.filter(field__in=fields, shared_suspects__gt=0)
    shared = {pk: to_mask(bits) for pk, bits in masks.values_list("pk", "shared")}
    found = (
        (field, index, cell)
        for field in fields
        if hasattr(field, "analysis") and field.analysis.suspects
        for index, cell in _suspects(field.analysis.pk, field.analysis.created_at)
        if not shared.get(field.pk, 0) >> index & 1
    )
    best = []
    for field, index, cell in heapq.nlargest(BEST_SUSPECTS, found, lambda each: each[2].p_infected):
        suspect = {"ref": f"{field.analysis.pk}:{index}"}
        with suppress(crops.PictureUnavailable):
            if suspect["ref"] not in pictures:
                jpeg = base64.b64encode(images.encode(crops.cut(field, cell.box))).decode()
                suspect["picture"] = f"data:image/jpeg;base64,{jpeg}"
            best.append(suspect)
    return best


@lru_cache(maxsize=1024)
def _suspects(analysis_id: int, created_at: datetime) -> list[tuple[int, Cell]]:
    """Read an analysis's suspects once. The time tells it from an earlier one that had its id."""
    rows = Analysis.objects.filter(pk=analysis_id).values_list("cells", flat=True).first() or []
    return [each for each in enumerate(Analysis.read_rows(rows)) if each[1].label == INFECTED]
