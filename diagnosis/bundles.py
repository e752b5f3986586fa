"""Which bundle analyses a site's fields."""

from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

from diagnosis.models import BundleVersion

if TYPE_CHECKING:
    from diagnosis.vision.bundle import Bundle
    from diagnosis.vision.pipeline import Analyser

# Starts the reference of a bundle that this server learnt, so that its home can be moved.
LEARNT = "learnt://"


def active(site_id: int) -> BundleVersion:
    return BundleVersion.objects.filter(pins__site=site_id).first() or newest()


def newest() -> BundleVersion:
    """The last bundle promoted in the line of the one that the settings name, or else that one.

    So a new SMEARLAB_BUNDLE takes effect, while an upgrade's new starter undoes no learning.
    """
    base = configured()
    for version in BundleVersion.objects.exclude(promoted_at=None).order_by("-promoted_at", "-pk"):
        line = lineage(version)
        if base in line or not (settings.SMEARLAB_BUNDLE or line[0].reference):
            return version
    return base


def configured() -> BundleVersion:
    return register(_configured(settings.SMEARLAB_BUNDLE), settings.SMEARLAB_BUNDLE)


def lineage(version: BundleVersion) -> list[BundleVersion]:
    """Its ancestors, the oldest first, and then itself."""
    known, line = BundleVersion.objects.defer("card").in_bulk(), [version]
    while line[0].parent_id:
        line.insert(0, known[line[0].parent_id])
    return line


def learnt_folder() -> Path:
    return settings.SMEARLAB_HOME / "bundles"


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


def open_version(version: BundleVersion) -> "Bundle":
    return _open_named(version.name, version.reference)


@lru_cache(maxsize=2)
def _analyser(name: str, reference: str) -> "Analyser":
    from diagnosis.vision.pipeline import Analyser

    return Analyser(_open_named(name, reference))


def _open_named(name: str, reference: str) -> "Bundle":
    from diagnosis.vision.bundle import BundleError

    bundle = _open(reference)
    if bundle.name != name:
        raise BundleError(f"Bundle {name} is gone: its place now holds {bundle.name}.")
    return bundle


def _open(reference: str) -> "Bundle":
    from diagnosis.vision.bundle import Bundle, locate

    if reference.startswith(LEARNT):
        return Bundle.open(learnt_folder() / reference.removeprefix(LEARNT))
    return Bundle.open(locate(reference))


_configured = cache(_open)
