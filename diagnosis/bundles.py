"""Which bundle analyses a site's fields."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from django.conf import settings

from diagnosis.models import BundleVersion

if TYPE_CHECKING:
    from diagnosis.vision.bundle import Bundle
    from diagnosis.vision.pipeline import Analyser


def active(site_id: int) -> BundleVersion:
    """The site's pin, else the newest promoted bundle, else the one that the settings name."""
    pinned = BundleVersion.objects.filter(pins__site=site_id).first()
    promoted = BundleVersion.objects.exclude(promoted_at=None).order_by("-promoted_at", "-pk")
    reference = settings.SMEARLAB_BUNDLE
    return pinned or promoted.first() or register(_configured(reference), reference)


def register(
    bundle: "Bundle", reference: str, parent: BundleVersion | None = None
) -> BundleVersion:
    version, _ = BundleVersion.objects.get_or_create(
        name=bundle.name,
        defaults={
            "reference": reference,
            "parent": parent,
            "threshold": bundle.threshold,
            "doubt_threshold": bundle.doubt_threshold,
            "sensitivity": bundle.sensitivity,
            "card": bundle.card,
        },
    )
    if version.reference != reference:  # The same bundle, in another place.
        version.reference = reference
        version.save(update_fields=["reference"])
    return version


def analyser(version: BundleVersion) -> "Analyser":
    """Call only in a worker's child process: a runtime loaded before a fork can hang."""
    return _analyser(version.name, version.reference)


@lru_cache(maxsize=2)
def _analyser(name: str, reference: str) -> "Analyser":
    from diagnosis.vision.bundle import BundleError
    from diagnosis.vision.pipeline import Analyser

    bundle = _open(reference)
    if bundle.name != name:
        raise BundleError(f"Bundle {name} is gone: its place now holds {bundle.name}.")
    return Analyser(bundle)


def _open(reference: str) -> "Bundle":
    from diagnosis.vision.bundle import Bundle, locate

    return Bundle.open(locate(reference))


_configured = cache(_open)
