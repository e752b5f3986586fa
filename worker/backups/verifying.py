"""Finding what is missing or altered, on the server or in its backups. Nothing is changed."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from django.db import connection

from worker.backups import layout, lines, stored_files, tables
from worker.backups.layout import Folder, Snapshot
from worker.backups.stored_files import StoredFile


class Checked(NamedTuple):
    what: str
    # Empty if it is sound.
    fault: str


def database() -> list[str]:
    """List an SQLite database's faults. PostgreSQL checks its own pages and keys as it goes."""
    if connection.vendor != "sqlite":
        return []
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA integrity_check")
        faults = [text for (text,) in cursor.fetchall() if text != "ok"]
        cursor.execute("PRAGMA foreign_key_check")
        return faults + [
            f"row {row} of {table} points to nothing in {parent}"
            for table, row, parent, _ in cursor.fetchall()
        ]


def server_files(source: tables.Source) -> Iterator[tuple[StoredFile, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        # Listed first, so that no query stays open for the hours that reading them may take.
        listing = Path(scratch, "files")
        lines.write(listing, stored_files.named_in(source))
        for file in (StoredFile(*row) for row in lines.read(listing)):
            _, fault = file.inspect()
            if not fault or file.is_still_named(source):
                yield file, fault


def backups(folder: Folder, snapshots: list[Snapshot]) -> Iterator[Checked]:
    """Check each backup and its files. A file that several share is read once."""
    erased = folder.erased_paths()
    with layout.index() as seen:
        for snapshot in reversed(snapshots):
            if faults := snapshot.faults():
                yield from (Checked(snapshot.path.name, fault) for fault in faults)
                continue
            snapshot.manifest()  # Refuses a newer format.
            for entry in snapshot.entries():
                if entry.path in erased or seen.at(entry.path) == entry:
                    continue
                seen.add([entry])
                if entry.fault:
                    yield Checked(entry.path, f"already {entry.fault} in {snapshot.path.name}")
                else:
                    place = snapshot.pool.place(entry.sha256).relative_to(folder.path)
                    yield Checked(f"{place} ({entry.path})", snapshot.pool.fetch(entry)[1])
