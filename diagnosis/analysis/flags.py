"""What a flag on a field means, and what to do about it."""

from typing import NamedTuple

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise


class Flag(NamedTuple):
    name: StrOrPromise
    advice: StrOrPromise


FLAGS = {
    "no_red_cells": Flag(
        _("No red cells"), _("Check that the thin film is under the objective, and in focus.")
    ),
    "not_thin_smear": Flag(
        _("Not a thin smear"), _("Photograph the thin film under oil immersion.")
    ),
    "not_thick_film": Flag(
        _("Not a thick film"), _("Photograph the thick film, or mark this photo as a thin film.")
    ),
    "unknown_film": Flag(
        _("Which film is this?"),
        _("It is not clearly a thin or a thick film. Say which it is, or take it again."),
    ),
    "nothing_stained": Flag(
        _("Nothing stained"), _("Check that the thick film is under the objective, and in focus.")
    ),
    "few_cells": Flag(_("Few cells"), _("Move in from the feathered edge.")),
    "crowded": Flag(_("Crowded"), _("Move toward the feathered edge, where cells lie apart.")),
    "moved": Flag(
        _("Shaken"),
        _("The picture moved while it was taken. Stop the stage, and hold the phone still."),
    ),
    "blurred": Flag(_("Blurred"), _("Refocus, hold the phone still and take it again.")),
    "noisy": Flag(_("Noisy"), _("Turn the lamp up and take it again.")),
    "dark": Flag(_("Too dark"), _("Turn the lamp up or open the condenser.")),
    "overexposed": Flag(_("Overexposed"), _("Turn the lamp down or lower the exposure.")),
    "low_resolution": Flag(
        _("Low resolution"), _("Send the original photo, not a copy from a messaging app.")
    ),
    "compressed": Flag(
        _("Heavily compressed"), _("Send the original photo, not a copy from a messaging app.")
    ),
}


def describe(flags: list[str]) -> list[dict[str, str]]:
    known = {code: FLAGS.get(code, Flag(code, "")) for code in flags}
    return [
        {"code": code, "name": str(name), "advice": str(advice)}
        for code, (name, advice) in known.items()
    ]
