"""A folder of backups. Each has its own tables and list of files, and all share one pool.

0007-2026-12-31T0930Z/   one backup: manifest, tables, list of files, the home's secrets, SHA256SUMS
files/                   images and bundles, each stored once under its SHA-256
erasures/                the register of erased patients

In an encrypted backup, only the manifest, the checksums and the register stay readable. They name
nobody.
"""

import hashlib
import re
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files.storage import FileSystemStorage
from django.core.management import CommandError
from django.db.migrations.loader import MigrationLoader
from pydantic import BaseModel, Field

from diagnosis import storage
from diagnosis.patients import erasure_register
from labsite import private_files
from labsite.db import startup_checks
from labsite.home import SECRET_KEY_FILE
from labsite.https import certificates
from worker.backups import disk, lines, recovery, stored_files, tables
from worker.backups.encryption import Key
from worker.backups.pool import Entry, Pool

PLAIN_FORMAT, ENCRYPTED_FORMAT = 1, 2
MANIFEST, FILE_LIST, SUMS = "manifest.json", "files.jsonl.gz", "SHA256SUMS"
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
    # The number on the recovery sheet. Empty if it is not encrypted.
    key_number: str = Field("", pattern="^[0-9A-F]*$")


class Snapshot:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def key(self) -> Key | None:
        """Asks for it, if it is not this installation's own."""
        return recovery.key_numbered(number) if (number := self.manifest().key_number) else None

    @property
    def pool(self) -> Pool:
        return Pool(self.path.parent, self.key)

    def manifest(self) -> Manifest:
        text = (self.path / MANIFEST).read_bytes()
        if (header := Header.model_validate_json(text)).format > ENCRYPTED_FORMAT:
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
        return (Entry(*row) for row in lines.read(self.path / FILE_LIST, self.key))

    def seal(self, manifest: Manifest) -> None:
        disk.write(self.path / MANIFEST, manifest.model_dump_json(indent=1).encode())
        # The manifest's comes last, so that a list which was cut short is noticed.
        parts = sorted(self.path.iterdir(), key=lambda part: (part.name == MANIFEST, part.name))
        disk.write(self.path / SUMS, "".join(f"{_sha256(p)}  {p.name}\n" for p in parts).encode())
        storage.flush(self.path)

    def copy_to(self, path: Path, key: Key | None) -> "Snapshot":
        """Copy all but the pool's files, encrypted with `key` or not at all."""
        copy = Snapshot(path)
        path.mkdir(mode=private_files.FOLDER_MODE)
        for part in self.path.iterdir():
            if part.name.endswith(".jsonl.gz") or part.name in home_secrets():
                disk.write_pieces(path / part.name, disk.read_pieces(part, self.key), key)
        copy.seal(self.manifest().model_copy(update=manifest_of(key)))
        return copy

    def encrypt(self, key: Key) -> None:
        """Replace an unencrypted backup. A crash between the two renames loses it, and no other."""
        draft = self.copy_to(Path(f"{self.path}.encrypted.partial"), key)
        old = self.path.rename(f"{self.path}.partial")
        draft.path.rename(self.path)
        storage.flush(self.path.parent)
        shutil.rmtree(old)

    def has_readable_tables(self) -> bool:
        """Goes by the files themselves, since a damaged backup's manifest may be wrong."""
        return any(map(lines.is_unencrypted, self.path.glob("*.jsonl.gz")))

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
            if NAME.match(path.name):
                shutil.rmtree(path)

    def erased_paths(self) -> set[str]:
        names = erasure_register.erased_files(self.register)
        return {f"{stored_files.MEDIA}/{name}" for name in names}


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


def home_secrets() -> dict[str, Path]:
    """The files without which people must sign in, and phones be set up, again. By name."""
    paths = (settings.SMEARLAB_HOME / SECRET_KEY_FILE, certificates.authority_key_file())
    return {path.name: path for path in paths}


def manifest_of(key: Key | None) -> dict[str, Any]:
    """What a manifest says of its backup's encryption."""
    if key is None:
        return {"format": PLAIN_FORMAT, "key_number": ""}
    return {"format": ENCRYPTED_FORMAT, "key_number": key.number}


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
