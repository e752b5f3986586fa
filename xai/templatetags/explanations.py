"""Gives the bench's template the settings and words for maps."""

from typing import Any

from django import template
from django.urls import reverse
from django.utils.translation import gettext as _

from labsite import extras
from xai.api import MOST_CELLS
from xai.attribution.maps import STRICTNESS
from xai.attribution.methods import DEFAULT, METHODS, PAIRS
from xai.jobs import available_methods

register = template.Library()


@register.simple_tag
def maps_on_bench() -> dict[str, Any]:
    methods = available_methods()
    return {
        "name": METHODS[DEFAULT],
        "methods": [(method, METHODS[method]) for method in methods],
        "missing": "" if extras.has_learn() else extras.NEEDS_LEARN,
        "pairs": [(" ".join(pair), [METHODS[method] for method in pair]) for pair in PAIRS],
        "strictness": STRICTNESS,
        "setup": {
            "url": reverse("api-explanations"),
            "method": DEFAULT,
            "methods": methods,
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
