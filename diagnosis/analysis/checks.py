"""A start-up check of SMEARLAB_BUNDLE, whose faults would otherwise show as failed fields."""

from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Error


def configured_bundle_opens(**kwargs: Any) -> list[CheckMessage]:
    reference = settings.SMEARLAB_BUNDLE
    if not reference or reference.startswith("hf://"):  # Fetching is left to the worker.
        return []
    from diagnosis.vision.bundle import Bundle, BundleError, locate

    try:
        Bundle.open(locate(reference))
    except BundleError as error:
        hint = "Point SMEARLAB_BUNDLE at a bundle's folder, or unset it to use the starter."
        return [Error(str(error), hint=hint, id="diagnosis.E001")]
    return []
