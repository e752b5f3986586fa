"""The server's bundles: registering, storing and opening them, and their lines of descent."""

import shutil
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings
from django.core.files.storage import FileSystemStorage, Storage, storages

from diagnosis import storage
from diagnosis.models.bundles import THIN_FILM, BundleVersion
from labsite import home

if TYPE_CHECKING:
    from diagnosis.vision.bundle import Bundle
    from diagnosis.vision.pipeline import Analyser

# Starts the reference of a bundle that is kept in the home, so that the home can be moved.
LEARNT = "learnt://"
HUB = "hf://"


def descends_from(version: BundleVersion, base: BundleVersion) -> bool:
    """Whether `version` was learnt from the configured bundle `base`, or from any starter.

    So a new SMEARLAB_BUNDLE takes effect, while an upgrade's new starter undoes no learning.
    """
    line = lineage(version)
    return base in line or (_is_starter(line[0]) and _is_starter(base))


def films() -> list[str]:
    """List the films that this release has models for."""
    return list(_starters())


def configured(film: str = THIN_FILM) -> BundleVersion:
    """Give the bundle that SMEARLAB_BUNDLE names if it reads this film, or else the starter."""
    named = _named(settings.SMEARLAB_BUNDLE) if settings.SMEARLAB_BUNDLE else None
    return named if named and named.film == film else register(_starter(film), "")


def _named(reference: str) -> BundleVersion:
    """Register a setting's bundle. A hub reference is resolved only the first time."""
    if not reference.startswith(HUB):
        return register(_configured(reference), reference)
    if known := BundleVersion.objects.filter(reference=reference).exclude(commit="").first():
        return known
    bundle = _configured(reference)
    version = register(bundle, reference)
    version.commit = bundle.folder.name  # The hub's cache names a snapshot after its commit.
    version.save(update_fields=["commit"])
    return version


def lineage(version: BundleVersion) -> list[BundleVersion]:
    """List its ancestors, the oldest first, and then itself."""
    known = BundleVersion.objects.defer("card").in_bulk() if version.parent_id else {}
    line = [version]
    while line[0].parent_id:
        line.insert(0, known[line[0].parent_id])
    return line


def is_lost_starter(version: BundleVersion) -> bool:
    """Whether it came with an earlier release that kept no copy of it in the home."""
    return not version.reference and "starter" in version.name and not _is_packaged(version)


def is_available(version: BundleVersion) -> bool:
    """Whether its files are still where they were, as far as that is cheap to tell."""
    from diagnosis.vision.bundle import BundleError

    if version.reference.startswith((LEARNT, HUB)):
        return True
    try:
        return _configured(_place(version)).name == version.name
    except BundleError:
        return False


def learnt_folder() -> Path:
    """Give the folder of kept bundles. With S3 it holds only copies, fetched when needed."""
    return settings.SMEARLAB_HOME / "bundles"


def store() -> Storage:
    if settings.SMEARLAB_S3_URL:
        return storages["bundles"]
    return FileSystemStorage(learnt_folder())


def keep(bundle: "Bundle") -> str:
    """Store a bundle in the home, and return its reference.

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
            "film": bundle.film,
            "threshold": bundle.threshold,
            "doubt_threshold": bundle.doubt_threshold,
            "sensitivity": bundle.sensitivity,
            "false_alarms": bundle.calibration.false_alarms,
            "card": bundle.card,
        },
    )
    # The same bundle in another place. A starter stays with its copy in the home.
    if version.reference != reference and (reference or not version.reference.startswith(LEARNT)):
        version.reference, version.commit = reference, ""
        version.save(update_fields=["reference", "commit"])
    if version.unseen_sensitivity != bundle.unseen_sensitivity:
        version.unseen_sensitivity = bundle.unseen_sensitivity
        version.save(update_fields=["unseen_sensitivity"])
    return version


def keep_starter(version: BundleVersion) -> None:
    """Copy the package's starter into the home, where it outlives the next upgrade."""
    if not version.reference:
        version.reference = keep(open_version(version))
        version.save(update_fields=["reference"])


def analyser(version: BundleVersion) -> "Analyser":
    """Load a bundle's models, in a worker's child: a runtime loaded before a fork can hang."""
    return _analyser(version.name, _place(version))


def open_version(version: BundleVersion) -> "Bundle":
    return _open_named(version.name, _place(version))


def _place(version: BundleVersion) -> str:
    if version.commit:
        return f"{version.reference.partition('@')[0]}@{version.commit}"
    return str(_starter(version.film).folder) if _is_packaged(version) else version.reference


def _is_starter(version: BundleVersion) -> bool:
    return not version.parent_id and version.reference in ("", LEARNT + version.name)


def _is_packaged(version: BundleVersion) -> bool:
    return _is_starter(version) and version.name == _starter(version.film).name


def _starter(film: str) -> "Bundle":
    return _configured(str(_starters()[film]))


def _starters() -> dict[str, Path]:
    from diagnosis.vision.bundle import STARTERS

    return STARTERS


@lru_cache(maxsize=4)
def _analyser(name: str, reference: str) -> "Analyser":
    from diagnosis.vision.pipeline import Analyser

    return Analyser(_open_named(name, reference), settings.SMEARLAB_THREADS)


def _open_named(name: str, reference: str) -> "Bundle":
    from diagnosis.vision.bundle import BundleError

    bundle = _open(reference)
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
    """Fetch what is missing or damaged here. A bucket that is down raises its own OSError."""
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
