"""Warns when a site's latest slides are corrected more often, or look different, than before."""

from typing import Any

from django.db.models import Avg
from django.utils.formats import number_format
from django.utils.translation import gettext as _

from continual.method import shifts
from continual.models import Appearance
from diagnosis.films import PHOTOS
from diagnosis.models import Field, Slide
from diagnosis.models.bundles import THIN_FILM
from diagnosis.models.slides import SlideQuerySet
from diagnosis.results.snapshot import ModelAgreement
from diagnosis.vision.images import Picture
from labsite.models import Site

THIN_COUNT = "result__figures__films__thin"
SLIDES = shifts.RECENT + shifts.EARLIER


def note_appearance(field: Field, picture: Picture, **kwargs: Any) -> None:
    if field.film != THIN_FILM:  # A thick film looks unlike a thin one with the same stain.
        return
    figures = shifts.appearance(picture.pixels)
    Appearance.objects.update_or_create(site_id=field.site_id, field=field, defaults=figures)


def warnings(site: Site) -> list[str]:
    """List what has shifted. A slide counts once, since its fields are alike."""
    slides = Slide.objects.clinical().filter(site=site).order_by("-created_at", "-pk")
    return _corrections(slides) + _looks(slides)


def _corrections(slides: SlideQuerySet) -> list[str]:
    signed = slides.filter(**{f"{THIN_COUNT}__method": PHOTOS, f"{THIN_COUNT}__red_cells__gt": 0})
    rows = signed.values_list("result__snapshot__model", THIN_COUNT)[:SLIDES]
    moved = shifts.shift([_correction_rate(*row) for row in rows])
    if moved is None:
        return []
    if moved[1] > moved[0]:
        text = _(
            "Reviewers now correct %(now)s cells in 1,000, up from %(before)s. "
            "Check the stain and the photos, then retrain."
        )
    else:
        text = _(
            "Reviewers now correct %(now)s cells in 1,000, down from %(before)s. "
            "If the models and the photos are as before, check that suspects are looked at."
        )
    return [text % _figures(moved, 1)]


def _correction_rate(model: ModelAgreement, count: dict[str, Any]) -> float:
    """Give the false alarms and misses in 1,000 red cells.

    Of many suspects a reviewer judges only some. The signed count estimates the rest.
    """
    true_suspects = count["asexual"] + count["gametocytes"] - model["missed"]
    false_alarms = max(model["suspects"] - true_suspects - count["unsure"], model["dismissed"])
    return float(1000 * (false_alarms + model["missed"]) / count["red_cells"])


def _looks(slides: SlideQuerySet) -> list[str]:
    texts = {
        "brightness": _("The photos’ brightness has moved from %(before)s to %(now)s."),
        "depth": _("The stain’s depth has moved from %(before)s to %(now)s."),
        "hue": _("The stain’s hue has moved from %(before)s to %(now)s."),
    }
    advice = _("Check the lamp, the phone and the stain.")
    latest = list(slides.values_list("pk", flat=True)[:SLIDES])
    means = (
        Appearance.objects.filter(field__slide__in=latest)
        .values_list("field__slide")
        .annotate(*(Avg(name) for name in texts))
        .order_by("-field__slide")
    )
    return [
        f"{text % _figures(moved, 2)} {advice}"
        for column, text in enumerate(texts.values(), 1)
        if (moved := shifts.shift([row[column] for row in means]))
    ]


def _figures(moved: tuple[float, float], places: int) -> dict[str, str]:
    before, now = (number_format(round(value, places), places) for value in moved)
    return {"before": before, "now": now}
