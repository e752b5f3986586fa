"""Copies of the database in the home's `backups/`, made before it is upgraded or replaced."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import Max
from django.dispatch import Signal
from django.utils import timezone

from labsite import private_files
from labsite.models import AuditEntry

# folder. PostgreSQL has no file to copy, so the app that makes backups writes one there.
dump_wanted = Signal()
SQLITE_FILES = ("", "-wal", "-shm")


def make(occasion: str) -> Path:
    """Copy the database, which may be in use."""
    path = _copy(_new_path(occasion))
    # Erasure goes by a copy's date, so a clock that is behind must not date it before its records.
    with suppress(DatabaseError):
        newest = AuditEntry.objects.aggregate(at=Max("at"))["at"]
        if newest and newest > timezone.now():
            os.utime(path, (newest.timestamp(), newest.timestamp()))
    return path


def _copy(path: Path) -> Path:
    if connection.vendor != "sqlite":
        dump_wanted.send(None, folder=path)
        return path
    draft = Path(f"{path}.partial")
    try:
        draft.touch(mode=0o600)
        connection.ensure_connection()
        with closing(sqlite3.connect(draft)) as copy:
            connection.connection.backup(copy)
        return draft.rename(f"{path}.sqlite3")
    finally:
        draft.unlink(missing_ok=True)


def set_aside(database: Path, occasion: str) -> Path:
    """Move an SQLite database that nothing has open. It need not be readable."""
    path = Path(f"{_new_path(occasion)}.sqlite3")
    for ending in SQLITE_FILES:
        if (part := Path(f"{database}{ending}")).exists():
            shutil.move(part, f"{path}{ending}")
            Path(f"{path}{ending}").touch()
    return path


def delete_made_between(start: datetime, end: datetime) -> None:
    """Delete the copies made in this period, and any that a wrong clock has misdated."""
    now = timezone.now()
    for path in folder().glob("before-*"):
        made = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        # Some disks round the time down to two seconds.
        is_earlier = made < start - timedelta(seconds=2) and start <= end
        if not (is_earlier or end < made <= now):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def folder() -> Path:
    return settings.SMEARLAB_HOME / "backups"


def _new_path(occasion: str) -> Path:
    private_files.make_folder(folder())
    return folder() / f"before-{occasion}-{timezone.now():%Y%m%dT%H%M%SZ}"
