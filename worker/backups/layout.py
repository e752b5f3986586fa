"""A folder of backups. Each has its own tables and list of files, and all share one pool.

0007-2026-12-31T0930Z/   one backup: manifest, tables, list of files, secret key, SHA256SUMS
files/                   images and bundles, each stored once under its SHA-256
erasures/                the register of erased patients
"""

import hashlib
import re
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from django.core.files.storage import FileSystemStorage
from django.core.management import CommandError
from django.db.migrations.loader import MigrationLoader
from pydantic import BaseModel

from diagnosis import storage
from diagnosis.patients import erasure_register
from labsite.db import startup_checks
from worker.backups import disk, lines, stored_files, tables

FORMAT = 1
MANIFEST, FILE_LIST, SECRET_KEY, SUMS = (
    "manifest.json",
    "files.jsonl.gz",
    "secret-key",
    "SHA256SUMS",
)
# The number orders them, since a clinic's clock may be wrong.
NAME = re.compile(r"(\d+)-\d{4}-\d\d-\d\dT\d{4}Z")


class Header(BaseModel):
    """What the manifest of every format has."""

    format: int
    release: str


class Manifest(Header):
    made_at: datetime
    origin: str
    # False for the copy that is made before an upgrade.
    has_files: bool
    database: tables.Contents


class Entry(NamedTuple):
    path: str
    # Empty if it was missing.
    sha256: str
    size: int
    # What was already wrong with it on the server.
    fault: str = ""


class Snapshot:
    def __init__(self, path: Path) -> None:
        self.path = path

    def manifest(self) -> Manifest:
        text = (self.path / MANIFEST).read_bytes()
        if (header := Header.model_validate_json(text)).format > FORMAT:
            raise startup_checks.NewerRelease(
                f"{self.path} was written by a newer release, {header.release}. Install that "
                "release or a later one. Nothing was changed."
            )
        return Manifest.model_validate_json(text)

    def open(self) -> Manifest:
        """The manifest of a backup whose database is whole, and which this release can read."""
        if faults := self.faults():
            raise CommandError(
                f"The backup {self.path} is damaged ({'; '.join(faults)}). Nothing was changed. "
                "Name an earlier one."
            )
        manifest = self.manifest()
        startup_checks.refuse_newer(manifest.database.migrations, MigrationLoader(None))
        return manifest

    def entries(self) -> Iterator[Entry]:
        return (Entry(*row) for row in lines.read(self.path / FILE_LIST))

    def seal(self, manifest: Manifest) -> None:
        disk.write(self.path / MANIFEST, manifest.model_dump_json(indent=1).encode())
        # The manifest's comes last, so that a list which was cut short is noticed.
        parts = sorted(self.path.iterdir(), key=lambda part: (part.name == MANIFEST, part.name))
        disk.write(self.path / SUMS, "".join(f"{_sha256(p)}  {p.name}\n" for p in parts).encode())
        storage.flush(self.path)

    def faults(self) -> list[str]:
        """List the backup's missing or altered parts. The pool of files is not checked."""
        if not (self.path / SUMS).exists():
            return [f"{SUMS}: {stored_files.MISSING}"]
        listed = re.findall(r"([0-9a-f]{64})  ([\w.-]+)\n", (self.path / SUMS).read_text("latin-1"))
        names = {name for _, name in listed}
        present = {part.name for part in self.path.glob("*.jsonl.gz")}
        faults = [] if names >= {MANIFEST, *present} else [f"{SUMS}: {stored_files.ALTERED}"]
        for sha256, name in listed:
            if not (self.path / name).exists():
                faults.append(f"{name}: {stored_files.MISSING}")
            elif _sha256(self.path / name) != sha256:
                faults.append(f"{name}: {stored_files.ALTERED}")
        return faults


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.register = FileSystemStorage(path, allow_overwrite=True)

    def snapshots(self) -> list[Snapshot]:
        """List the finished backups, oldest first."""
        found = [
            (int(m[1]), each) for each in self.path.iterdir() if (m := NAME.fullmatch(each.name))
        ]
        return [Snapshot(path) for _, path in sorted(found)]

    def next_name(self, now: datetime) -> str:
        numbers = [int(each.path.name.partition("-")[0]) for each in self.snapshots()]
        return f"{max(numbers, default=0) + 1:04d}-{now:%Y-%m-%dT%H%MZ}"

    def remove(self, snapshot: Snapshot) -> None:
        snapshot.path.rename(f"{snapshot.path}.partial")  # So that no half backup has a name.
        self.remove_unfinished()

    def remove_unfinished(self) -> None:
        for path in self.path.glob("*.partial"):
            if NAME.fullmatch(path.stem):
                shutil.rmtree(path)

    def erased_paths(self) -> set[str]:
        names = erasure_register.erased_files(self.register)
        return {f"{stored_files.MEDIA}/{name}" for name in names}

    def pooled(self, sha256: str) -> Path:
        return self.path / "files" / sha256[:2] / sha256

    def pool(self) -> Iterator[Path]:
        """List the pooled files, with any that a kill left half written."""
        return self.path.glob(f"files/??/{'[0-9a-f]' * 64}*")

    def holds(self, entry: Entry) -> bool:
        path = self.pooled(entry.sha256)
        return path.is_file() and path.stat().st_size == entry.size

    def fetch(self, entry: Entry) -> tuple[bytes | None, str]:
        """Read an entry from the pool. Returns its content if intact, and any fault."""
        if not entry.sha256 or not self.pooled(entry.sha256).exists():
            return None, stored_files.MISSING
        try:
            data = self.pooled(entry.sha256).read_bytes()
        except OSError:
            return None, stored_files.UNREADABLE
        if stored_files.digest(data) != entry.sha256:
            return None, stored_files.ALTERED
        return data, entry.fault


class Index:
    """A lookup table of entries, kept on disk because there may be millions."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def add(self, entries: Iterable[Entry]) -> None:
        self.database.executemany("INSERT OR IGNORE INTO entry VALUES (?, ?, ?, ?)", entries)

    def at(self, path: str) -> Entry | None:
        row = self.database.execute("SELECT * FROM entry WHERE path = ?", [path]).fetchone()
        return Entry(*row) if row else None

    def has(self, sha256: str) -> bool:
        found = self.database.execute("SELECT 1 FROM entry WHERE sha256 = ?", [sha256])
        return found.fetchone() is not None


@contextmanager
def index(entries: Iterable[Entry] = ()) -> Iterator[Index]:
    with closing(sqlite3.connect("")) as database:  # A temporary file.
        database.execute("CREATE TABLE entry (path PRIMARY KEY, sha256, size, fault)")
        database.execute("CREATE INDEX by_content ON entry (sha256)")
        found = Index(database)
        found.add(entries)
        yield found


def find(path: Path) -> tuple[Folder, list[Snapshot]]:
    """Find the backups at a path, which is a folder of backups or one backup in it."""
    path = path.expanduser().resolve()
    if NAME.fullmatch(path.name) and path.is_dir():
        return Folder(path.parent), [Snapshot(path)]
    if not path.is_dir() or not (snapshots := Folder(path).snapshots()):
        raise CommandError(f"{path} holds no backup that `smearlab backup` finished.")
    return Folder(path), snapshots


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
