"""Putting single files back from a backup, which loses none of the work done since."""

from diagnosis import storage
from worker.backups import stored_files
from worker.backups.layout import Snapshot
from worker.backups.stored_files import StoredFile


def repair(damaged: list[StoredFile], snapshots: list[Snapshot]) -> set[str]:
    """Replace the server's bad files from a backup, and return the mended paths."""
    waiting = {file.path: file for file in damaged}
    for snapshot in (each for each in reversed(snapshots) if waiting and not each.faults()):
        for entry in snapshot.entries():
            if entry.path in waiting and entry.sha256.startswith(waiting[entry.path].checksum):
                data, fault = snapshot.pool.fetch(entry)
                if data is not None and not fault:
                    store, name = stored_files.locate(entry.path)
                    storage.put(name, data, store)
                    del waiting[entry.path]
    return {file.path for file in damaged} - waiting.keys()
