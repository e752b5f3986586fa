"""Which bundle analyses a site's fields, and where the learnt ones are kept."""

import shutil
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings
from django.core.files.storage import FileSystemStorage, Storage, storages

from diagnosis import storage
from diagnosis.models import BundleVersion
from labsite import home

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
    """With S3, this holds only copies, which are fetched as they are needed."""
    return settings.SMEARLAB_HOME / "bundles"


def store() -> Storage:
    if settings.SMEARLAB_S3_URL:
        return storages["bundles"]
    return FileSystemStorage(learnt_folder())


def keep(bundle: "Bundle") -> str:
    """Store a learnt bundle, and return its reference.

    Its name ends in its checksum, so it can never take another bundle's place.
    """
    from diagnosis.vision.bundle import FILES, MANIFEST

    reference = LEARNT + bundle.name
    if not BundleVersion.objects.filter(reference=reference).exists():
        for file in (*FILES, MANIFEST):
            storage.put(f"{bundle.name}/{file}", (bundle.folder / file).read_bytes(), store())
    return reference


def discard_unless_registered(bundle: "Bundle") -> None:
    if BundleVersion.objects.filter(name=bundle.name).exists():
        return
    for name in storage.names(bundle.name, store()):
        store().delete(name)
    shutil.rmtree(learnt_folder() / bundle.name, ignore_errors=True)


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

    return Analyser(_open_named(name, reference), settings.SMEARLAB_THREADS)


def _open_named(name: str, reference: str) -> "Bundle":
    from diagnosis.vision.bundle import EARLIER_STARTERS, BundleError

    earlier = EARLIER_STARTERS / name
    bundle = _open(str(earlier) if not reference and earlier.is_dir() else reference)
    if bundle.name != name:
        raise BundleError(f"Bundle {name} is gone: its place now holds {bundle.name}.")
    return bundle


def _open(reference: str) -> "Bundle":
    from diagnosis.vision.bundle import Bundle, locate

    if not reference.startswith(LEARNT):
        return Bundle.open(locate(reference))
    folder = learnt_folder() / reference.removeprefix(LEARNT)
    return _open_copy(folder) if settings.SMEARLAB_S3_URL else Bundle.open(folder)


def _open_copy(folder: Path) -> "Bundle":
    """Fetches what is missing or damaged here. A bucket that is down raises its own OSError."""
    from diagnosis.vision.bundle import FILES, MANIFEST, Bundle, BundleError

    with home.lock(learnt_folder(), "fetching"):
        with suppress(BundleError):
            return Bundle.open(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for file in (*FILES, MANIFEST):
            try:
                (folder / file).write_bytes(storage.read(f"{folder.name}/{file}", store()))
            except FileNotFoundError as error:
                raise BundleError(f"The bucket lacks bundles/{folder.name}/{file}.") from error
        return Bundle.open(folder)


_configured = cache(_open)
