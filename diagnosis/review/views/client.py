"""What a page needs to run the review client, which the bench and the tally share."""

from pathlib import Path
from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _

from diagnosis import films
from diagnosis.analysis import crops
from diagnosis.analysis.views import TILES_AT_ONCE
from diagnosis.films.thick import MAX_COUNTABLE_PER_UL
from diagnosis.models import Reading, Species, Stage
from diagnosis.review import actions, label_actions, readings, sampling
from diagnosis.review.totals import Totals
from diagnosis.review.views import client_text
from labsite.access import SiteRequest

STATIC = Path(__file__).parents[1] / "static"
LIMITS = {
    "singles": label_actions.SINGLES_BEFORE_MANY,
    "page": sampling.PAGE,
    "minSide": label_actions.MIN_BOX_SIDE,
    "fields": actions.MAX_THICK_FIELDS,
    "cells": actions.MAX_MANUAL_COUNT,
    "tileSide": crops.SIDE,
    "tileContext": crops.CONTEXT,
    "tilesAtOnce": TILES_AT_ONCE,
}


def modules_in(folder: str) -> list[str]:
    return sorted(path.relative_to(STATIC).as_posix() for path in STATIC.glob(f"{folder}/*.js"))


MODULES = modules_in("review/client")


def context(
    request: SiteRequest,
    reading: Reading,
    *,
    text: dict[str, str],
    urls: dict[str, str],
    shows_photos: bool = False,
) -> dict[str, Any]:
    """The context of the templates in review/client/. `text` and `urls` add the page's own."""
    confirms = readings.may_confirm(reading, request.user)
    conditions = Totals(reading, []).conditions
    return {
        "site": request.site,
        "reading": reading,
        "confirms": confirms,
        "is_amendment": reading.kind == Reading.Kind.FIRST and reading.slide.awaits_amendment,
        "is_field_check": reading.kind == Reading.Kind.FIELD_CHECK,
        "minimum_fields": conditions.minimum_fields,
        "modules": MODULES,
        "stages": Stage,
        "species": Species,
        "setup": {
            "reading": reading.pk,
            "kind": reading.kind,
            "user": str(request.user),
            "patient": None if reading.kind in Reading.ANONYMOUS else reading.slide.patient.code,
            "outbox": _outbox_name(request, reading),
            "confirms": confirms,
            "diagnostic": reading.is_diagnostic,
            "showsPhotos": shows_photos,
            "urls": _urls(request.site.code, reading) | urls,
            "limits": LIMITS,
            "films": {name: _film(film, conditions) for name, film in films.FILMS.items()},
            "text": client_text.text() | text,
            "names": client_text.names(),
        },
    }


def has_photos(reading: Reading) -> bool:
    if reading.field_ids is None:
        return reading.slide.fields.exists()
    return bool(reading.field_ids)


def _film(film: films.Film, conditions: films.Conditions) -> dict[str, Any]:
    return {
        "labels": film.labels,
        "parasite": _(film.parasite_text),
        "rule": film.stopping_rule(conditions),
        "reference": film.reference,
        "cells_per_ul": film.cells_per_ul(conditions),
        "max_per_ul": MAX_COUNTABLE_PER_UL if film is films.THICK else None,
    }


def _outbox_name(request: SiteRequest, reading: Reading) -> str:
    """Unsaved work is kept under this name, so that it follows a slide into a new round."""
    subject = reading.slide_id if reading.is_diagnostic else f"r{reading.pk}"
    return f"{request.user.pk}:{subject}:{reading.kind}"


def _urls(code: str, reading: Reading) -> dict[str, str]:
    """Return the script's addresses. Where the id is 0, the script fills it in."""
    urls = {
        "review": reverse("api-review-detail", args=[reading.pk]),
        "done": reverse("bench-done", args=[code, reading.pk]),
        "field": reverse("api-field-detail", args=[0]),
        "bench": reverse("bench", args=[code, 0]),
        "result": reverse("result", args=[code, 0]),
        "tiles": reverse("tiles", args=[code]),
    }
    for name in ("photo", "preview"):
        urls[name] = reverse(f"field-{name}", args=[code, 0])
    if reading.kind == Reading.Kind.FIRST:
        urls["slide"] = reverse("api-slide-detail", args=[reading.slide_id])
    return urls
