"""A site of one's own with drawn fields, for trying the system without a microscope."""

import secrets
from typing import NamedTuple

import cv2
from django.db import transaction
from django.utils.translation import gettext as _

from diagnosis.intake import photos
from diagnosis.models import Slide
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field
from labsite.access import sites_for
from labsite.models import Membership, Role, Site, User

RED_CELLS_A_FIELD = 220


class Case(NamedTuple):
    # The infected cells in each field.
    fields: tuple[int, ...]
    last_is_blurred: bool = False


CASES = (
    Case((1, 2, 0, 1, 2, 1)),
    Case((0, 0, 0, 0, 0, 0)),
    Case((16, 19, 15, 17), last_is_blurred=True),
)


def load(user: User) -> Site:
    """Add a slide of each case to the user's demo site, through the real intake and worker."""
    site = _site_of(user)
    earlier = Slide.objects.filter(site=site).count()
    for number, case in enumerate(CASES, start=earlier + 1):
        for place, infected in enumerate(case.fields, start=1):
            drawn = draw_field(100 * number + place, red_cells=RED_CELLS_A_FIELD, infected=infected)
            blurred = case.last_is_blurred and place == len(case.fields)
            pixels = cv2.GaussianBlur(drawn.pixels, (0, 0), 4) if blurred else drawn.pixels
            patient, slide = f"DEMO-P{number:03}", f"DEMO-S{number:03}"
            photos.receive(site, user, patient=patient, slide=slide, data=encode(pixels))
    return site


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
