"""Lists the reasons not to trust a map. A map with none is reliable."""

from typing import NamedTuple

from django.utils.translation import gettext as _

from diagnosis.analysis import flags
from xai.attribution.methods import LEAST_SCORE, LEAST_STABILITY
from xai.models import Explanation


class Doubt(NamedTuple):
    code: str
    text: str


def doubts(row: Explanation, image_flags: list[str]) -> list[Doubt]:
    found = []
    if image_flags:
        names = ", ".join(flag["name"] for flag in flags.describe(image_flags))
        found.append(Doubt("flagged", _("The photo is flagged: %(flags)s.") % {"flags": names}))
    if (row.stability or 0) < LEAST_STABILITY:
        found.append(Doubt("unstable", _("Slight noise changes the map.")))
    if (row.classifier_score or 0) < LEAST_SCORE:
        text = _("The classifier sees no parasite here, so the map has none to point at.")
        found.append(Doubt("no_parasite", text))
    return found
