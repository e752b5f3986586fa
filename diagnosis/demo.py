"""Loads a demo: a site of one's own, with a day of drawn slides of both films."""

import secrets
from decimal import Decimal
from typing import Any, NamedTuple

import cv2
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis import signals
from diagnosis.exceptions import Forbidden
from diagnosis.intake import photos, requests
from diagnosis.models import Reading, Result, Slide
from diagnosis.quality.models import StainCheck
from diagnosis.results import delivery, signing
from diagnosis.review import labelling, readings
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field
from diagnosis.vision.thick_synthetic import draw_thick_field
from labsite.access import sites_for
from labsite.models import Membership, Role, Site, User

RED_CELLS_A_FIELD = 220


class Case(NamedTuple):
    request: dict[str, Any]
    # The parasites in each photo of the thin film, and of the thick one.
    thin: tuple[int, ...] = ()
    thick: tuple[int, ...] = ()
    last_is_blurred: bool = False
    # Fields, white cells and parasites of a count at the eyepiece, which is then signed.
    counted: tuple[int, int, int] | None = None
    is_delivered: bool = False


CASES = (
    Case({"age": 34, "sex": "female", "pregnant": True}, counted=(100, 0, 0), is_delivered=True),
    Case({"age": 9, "sex": "male", "rapid_test": "falciparum"}, counted=(14, 204, 131)),
    Case({"age": 2, "sex": "female", "setting": "ward"}, counted=(9, 200, 7400)),
    Case({"age": 27, "sex": "male"}, thin=(1, 2, 0, 1, 2, 1)),
    Case({"age": 51, "sex": "female"}, thin=(0, 0, 0, 0, 0, 0)),
    Case({"age": 4, "sex": "male", "setting": "ward"}, (16, 19, 15, 17), last_is_blurred=True),
    Case({"age": 16, "sex": "female"}, thick=(3, 5, 2, 4)),
    Case({"age": 1, "sex": "male", "setting": "ward", "priority": "urgent"}),
)


def load(user: User) -> Site:
    """Add a slide of each case to the user's demo site, through the real operations and worker."""
    if user.memberships.filter(role=Role.CLINICIAN).exists() and not sites_for(user).exists():
        raise Forbidden("clinician", _("Only laboratory staff can load a demo."))
    site = _site_of(user)
    for case in CASES:
        with transaction.atomic():
            number = Slide.objects.filter(site=site).count() + 1
            slide = register(site, user, f"DEMO-P{number:03}", f"DEMO-S{number:03}", **case.request)
        _photograph(slide, user, case, seed=100 * number)
        if case.counted:
            _count_at_eyepiece(slide, user, case)
    StainCheck.objects.create(
        site=site,
        author=user,
        day=timezone.localdate(None, site.zone),
        lot="DEMO",
        buffer_ph=Decimal("7.2"),
        control=StainCheck.Control.GOOD,
    )
    signals.demo_loaded.send(Site, site=site, user=user)
    return site


def drawn_film(slide: Slide) -> bytes:
    """Draw a stretch of thin film for the demo's scan, as a JPEG."""
    return encode(draw_field(slide.pk, red_cells=1500, infected=20, white_cells=4).pixels)


def register(site: Site, user: User, patient: str, code: str, **values: Any) -> Slide:
    questions = requests.QUESTIONS
    return requests.create(site, user, confirmed=questions, patient=patient, code=code, **values)[0]


def act(reading: Reading, user: User, **action: Any) -> None:
    reading.refresh_from_db()
    step = {"id": f"demo-{reading.version}", "version": reading.version}
    labelling.apply(reading, user, step | action)


def sign(reading: Reading, user: User) -> Result | None:
    seen = Reading.objects.select_related("slide").get(pk=reading.pk)
    return signing.sign(
        seen, user, version=seen.version, revision=seen.slide.revision, gametocytes_seen=False
    )


def _photograph(slide: Slide, user: User, case: Case, seed: int) -> None:
    rasters = [
        draw_field(seed + place, red_cells=RED_CELLS_A_FIELD, infected=count).pixels
        for place, count in enumerate(case.thin, start=1)
    ]
    rasters += [
        draw_thick_field(seed + place, parasites=count).pixels
        for place, count in enumerate(case.thick, start=1)
    ]
    if case.last_is_blurred:
        rasters[-1] = cv2.GaussianBlur(rasters[-1], (0, 0), 4)
    for pixels in rasters:
        data = encode(pixels)
        photos.receive(slide.site, user, patient=slide.patient.code, slide=slide.code, data=data)


def _count_at_eyepiece(slide: Slide, user: User, case: Case) -> None:
    count = dict(zip(("fields", "white_cells", "asexual"), case.counted or (), strict=True))
    reading = readings.open_slide(slide, user)
    act(reading, user, type="thick_count", count=count | {"gametocytes": 0})
    if count["asexual"]:
        act(reading, user, type="species", species=["falciparum"])
    if (result := sign(reading, user)) and case.is_delivered:
        delivery.mark_delivered(slide.site, user, [result.pk])


@transaction.atomic
def _site_of(user: User) -> Site:
    User.objects.select_for_update().get(pk=user.pk)  # A double click makes one site.
    if site := sites_for(user).filter(is_demo=True).first():
        return site
    home = sites_for(user).first()
    site = Site.objects.create(
        code=f"demo-{secrets.token_hex(3)}",
        name=_("Demo"),
        is_demo=True,
        target_cells=1200,
        time_zone=home.time_zone if home else "UTC",
    )
    Membership.objects.create(user=user, site=site, role=Role.ADMIN)
    return site
