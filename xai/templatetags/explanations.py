"""What the bench's page needs in order to show maps."""

from typing import Any

from django import template
from django.urls import reverse
from django.utils.translation import gettext as _

from labsite.models import Site
from xai.attribution.maps import STRICTNESS
from xai.attribution.methods import DEFAULT, METHODS, PAIRS
from xai.bench import MOST_CELLS

register = template.Library()


@register.simple_tag
def maps_on_bench(site: Site) -> dict[str, Any]:
    return {
        "name": METHODS[DEFAULT],
        "methods": METHODS.items(),
        "pairs": [(" ".join(pair), [METHODS[method] for method in pair]) for pair in PAIRS],
        "strictness": STRICTNESS,
        "setup": {
            "url": reverse("bench-explanations", args=[site.code]),
            "method": DEFAULT,
            "methods": list(METHODS),
            "mostCells": MOST_CELLS,
            "text": _text(),
        },
    }


def _text() -> dict[str, str]:
    return {
        "steady": _("Steady"),
        "unreliable": _("Unreliable"),
        "failed": _("No map"),
        "stability": _("Stability: %(rho)s."),
        "score": _("The classifier's own score: %(p)s."),
        "drawing": _("Drawing the map…"),
        "slow": _("The worker is busy or has stopped. You can review and sign without maps."),
        "unreachable": _("The server does not answer. The map will come when it does."),
        "needsBoth": _("Needs both maps."),
        "chooseCell": _("Choose a cell to see its map."),
        "added": _("A person added this cell, so the classifier has not seen it."),
        "gone": _("This field is no longer stored."),
    }
