"""What a flag on a field means, and how to take a better photo."""

from typing import NamedTuple

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise


class Flag(NamedTuple):
    name: StrOrPromise
    advice: StrOrPromise


# An app that adds cautions to analyses adds their words here when it starts.
FLAGS = {
    "no_red_cells": Flag(
        _("No red cells"), _("Check that the thin film is under the objective, and in focus.")
    ),
    "not_thin_smear": Flag(
        _("Not a thin smear"), _("Photograph the thin film under oil immersion.")
    ),
    "few_cells": Flag(_("Few cells"), _("Move in from the feathered edge.")),
    "crowded": Flag(_("Crowded"), _("Move toward the feathered edge, where cells lie apart.")),
    "blurred": Flag(_("Blurred"), _("Refocus, hold the phone still and take it again.")),
    "noisy": Flag(_("Noisy"), _("Turn the lamp up and take it again.")),
    "dark": Flag(_("Too dark"), _("Turn the lamp up or open the condenser.")),
    "overexposed": Flag(_("Overexposed"), _("Turn the lamp down or lower the exposure.")),
    "low_resolution": Flag(
        _("Low resolution"), _("Send the original photo, not a copy from a messaging app.")
    ),
}


def describe(codes: list[str]) -> list[dict[str, str]]:
    flags = {code: FLAGS.get(code, Flag(code, "")) for code in codes}
    return [
        {"code": code, "name": str(flag.name), "advice": str(flag.advice)}
        for code, flag in flags.items()
    ]
