"""An unencrypted copy of one backup, which release 0.3.0 and earlier ones can restore."""

from pathlib import Path

from django.core.files.storage import default_storage
from django.core.management import CommandError

from diagnosis import storage
from diagnosis.patients import erasure_register
from labsite import private_files
from worker.backups.layout import Folder, Snapshot
from worker.backups.pool import Pool


def decrypt(source: Folder, snapshot: Snapshot, path: Path) -> list[str]:
    """Copy a backup into a folder of backups that has none. Returns its files' faults."""
    snapshot.open()
    pool = snapshot.pool  # Asks for the key before anything is written.
    if path.is_dir() and Folder(path).snapshots():
        raise CommandError(f"{path} already holds backups. Use a new folder.")
    private_files.make_folder(path)
    target, copies, faults = Folder(path), Pool(path), []
    target.remove_unfinished()
    erasure_register.copy(source.register, target.register)
    erasure_register.copy(default_storage, target.register)
    erased = target.erased_paths()
    for entry in (each for each in snapshot.entries() if each.path not in erased):
        data, fault = pool.fetch(entry)
        if data is not None:
            copies.add(entry.sha256, data)
        if fault:
            faults.append(f"{entry.path}: {fault}")
    copies.flush()
    draft = snapshot.copy_to(path / f"{snapshot.path.name}.partial", None)
    draft.path.rename(path / snapshot.path.name)
    storage.flush(path)
    return faults
