"""Making a backup while the system runs.

The tables are read at one moment. A file is stored before its row and never changes, so the files
that those rows name can be copied at leisure, and only those that the folder does not have yet.
"""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings
from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.utils import timezone

from diagnosis import storage
from diagnosis.patients import erasure_register
from labsite import __version__, home, private_files
from worker.backups import disk, layout, lines, recovery, stored_files, tables
from worker.backups.encryption import Key
from worker.backups.layout import Folder, Index, Snapshot
from worker.backups.pool import ENCRYPTED, Entry, Pool
from worker.backups.stored_files import StoredFile

# A backup on the server's own disk leaves this much for uploads.
RESERVE = 256 * 2**20
# Docker and Podman put one of these in each container.
CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))


@dataclass
class Saved:
    path: Path
    is_encrypted: bool
    files: int = 0
    copied: int = 0
    # The server's files that are missing or altered, and that no earlier backup has intact.
    faults: list[str] = field(default_factory=list)


def save(path: Path, keep: int, *, with_files: bool = True) -> Saved:
    """Add a backup to the folder, and then remove all but the newest `keep`."""
    if not path.parent.is_dir():
        raise CommandError(f"The folder {path.parent} does not exist. Is its disk mounted?")
    if _is_in_containers_layer(path) and not _is_in_containers_layer(settings.SMEARLAB_HOME):
        raise CommandError(f"{path} would be deleted with this container. Use a mounted folder.")
    folder = Folder(path)
    with home.lock(path, "backup", wait=False):
        folder.remove_unfinished()
        _keep_reserve(path)
        key = _key_for(folder) if with_files else None
        saved = _save(folder, key, with_files=with_files)
        # Until the key is on paper, the unencrypted ones are all that would outlive this computer.
        is_safe = key is None or recovery.is_confirmed()
        for old in folder.snapshots()[:-keep]:
            if is_safe or old.faults() or old.key:
                folder.remove(old)
        _clear_pool(folder)
        if key and is_safe:
            _encrypt_earlier(folder, key)
    return saved


def save_database_alone(folder: Path) -> None:
    home.create(folder)
    try:
        _save(Folder(folder), None, with_files=False)
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()


def shares_disk(path: Path) -> bool:
    """Whether a folder would be lost with the database or with the photos."""
    return _device(path) in map(_device, (settings.SMEARLAB_HOME, Path(settings.MEDIA_ROOT)))


def _device(path: Path) -> int:
    return next(each for each in (path, *path.parents) if each.exists()).stat().st_dev


def _is_in_containers_layer(path: Path) -> bool:
    return any(map(Path.exists, CONTAINER_MARKS)) and _device(path) == _device(Path("/"))


def _key_for(folder: Folder) -> Key | None:
    """A backup is encrypted, unless it lies beside the data and the key is not yet on paper."""
    numbers = {each.manifest().key_number for each in folder.snapshots() if not each.faults()}
    if not any(numbers) and shares_disk(folder.path) and not recovery.is_confirmed():
        return None
    key = recovery.own_key()
    if others := numbers - {"", key.number}:
        raise CommandError(
            f"{folder.path} holds the backups of another installation or another recovery sheet "
            f"({min(others)}). Use a new folder."
        )
    return key


def _encrypt_earlier(folder: Folder, key: Key) -> None:
    for snapshot in folder.snapshots():
        if snapshot.faults():
            if snapshot.has_readable_tables():  # It cannot be restored, and still names patients.
                folder.remove(snapshot)
        elif not snapshot.key:
            snapshot.encrypt(key)
    Pool(folder.path, key).encrypt_the_rest()  # Last, since an unencrypted backup cannot read it.


def _keep_reserve(path: Path) -> None:
    if shares_disk(path) and shutil.disk_usage(path).free < RESERVE:
        raise OSError("The disk is nearly full, and the server needs it")


def _save(folder: Folder, key: Key | None, *, with_files: bool) -> Saved:
    now = timezone.now()
    saved = Saved(folder.path / folder.next_name(now), is_encrypted=key is not None)
    draft = Snapshot(Path(f"{saved.path}.partial"))
    previous = next((each for each in reversed(folder.snapshots()) if not each.faults()), None)
    wanted = draft.path / "wanted"
    with ExitStack() as stack:
        stack.callback(folder.remove_unfinished)
        with tables.frozen() as source:
            origin = source.origin()
            if previous and previous.manifest().origin != origin:
                raise CommandError(
                    f"{folder.path} holds the backups of another installation. Use a new folder."
                )
            draft.path.mkdir(mode=private_files.FOLDER_MODE)
            contents = source.dump(draft.path, key)
            lines.write(wanted, stored_files.named_in(source) if with_files else ())
        known = stack.enter_context(layout.index(previous.entries() if previous else ()))
        copier = _Copier(Pool(folder.path, key), known, source, saved)
        saved.files = lines.write(draft.path / layout.FILE_LIST, copier.copy_all(wanted), key)
        wanted.unlink()
        if with_files:
            erasure_register.copy(default_storage, folder.register)
        for name, secret in layout.home_secrets().items():
            if secret.exists():
                disk.write(draft.path / name, secret.read_bytes(), key)
        draft.seal(
            layout.Manifest(
                **layout.manifest_of(key),
                release=__version__,
                made_at=now,
                origin=origin,
                has_files=with_files,
                database=contents,
            )
        )
        draft.path.rename(saved.path)
        storage.flush(folder.path)
    return saved


class _Copier:
    def __init__(self, pool: Pool, known: Index, source: tables.Source, saved: Saved) -> None:
        self.pool, self.known, self.source, self.saved = pool, known, source, saved

    def copy_all(self, wanted: Path) -> Iterator[Entry]:
        for file in (StoredFile(*row) for row in lines.read(wanted)):
            if entry := self._already_there(file) or self._copy(file):
                if entry.fault:
                    self.saved.faults.append(f"{entry.path}: {entry.fault}")
                yield entry
        self.pool.flush()

    def _already_there(self, file: StoredFile) -> Entry | None:
        entry = self.known.at(file.path)
        if entry and not entry.fault and entry.sha256.startswith(file.checksum):
            return entry if self.pool.holds(entry) else None
        return None

    def _copy(self, file: StoredFile) -> Entry | None:
        data, fault = file.inspect()
        if data is None:
            return Entry(file.path, "", 0, fault) if file.is_still_named(self.source) else None
        entry = Entry(file.path, stored_files.digest(data), len(data), fault)
        if not self.pool.holds(entry):  # A backup that was interrupted may have brought it.
            _keep_reserve(self.pool.path.parent)
            self.pool.add(entry.sha256, data)
            self.saved.copied += 1
        return entry


def _clear_pool(folder: Folder) -> None:
    """Remove what no backup lists, and erased patients' images whichever backup lists them."""
    *older, newest = folder.snapshots()
    erased = folder.erased_paths()

    def wanted_by(snapshot: Snapshot) -> Iterator[Entry]:
        return (entry for entry in snapshot.entries() if entry.path not in erased)

    with layout.index(wanted_by(newest)) as current:
        spare = {
            path.name: path
            for path in newest.pool.files()
            if not current.has(path.name.removesuffix(ENCRYPTED))
        }
    # A damaged backup cannot be restored, so it needs no file.
    for snapshot in (each for each in older if spare and not each.faults()):
        for entry in wanted_by(snapshot):
            spare.pop(entry.sha256, None)
            spare.pop(entry.sha256 + ENCRYPTED, None)
    for path in spare.values():
        path.unlink()
