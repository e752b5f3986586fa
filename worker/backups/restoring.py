"""Bringing a backup back, into an empty home or over a used one."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import Storage, default_storage
from django.core.management import CommandError, call_command
from django.core.management.commands import migrate
from django.db import DatabaseError, connection
from django.utils import timezone

from diagnosis import storage
from diagnosis.analysis import bundles
from diagnosis.patients import erasure, erasure_register
from labsite import home, private_files
from labsite.db import append_only, locks, snapshots, startup_checks
from worker.backups import disk, layout, recovery, stored_files, tables
from worker.backups.encryption import Key
from worker.backups.layout import Folder, Manifest, Snapshot
from worker.backups.pool import Entry
from worker.backups.stored_files import BUNDLES, MEDIA


@dataclass
class Restored:
    manifest: Manifest
    # Where the database that was replaced is kept.
    replaced: Path | None = None
    files: int = 0
    erased_again: int = 0
    faults: list[str] = field(default_factory=list)


def restore(folder: Folder, snapshot: Snapshot, *, replace: bool) -> Restored:
    """Restore a backup. If it is interrupted, the home refuses to start until it is run again."""
    done, began, marker = Restored(snapshot.open()), timezone.now(), startup_checks.half_restored()
    key = snapshot.key  # Asked for before anything is changed.
    with exclusive_access():
        if not was_begun(marker):
            done.replaced = _set_old_data_aside(marker, may_replace=replace)
        erasure_register.copy(folder.register, default_storage)
        _restore_files(snapshot, done)
        for name, place in layout.home_secrets().items():
            if (secret := snapshot.path / name).exists():
                private_files.make_folder(place.parent)
                disk.write(place, disk.read(secret, key))
        if key:
            recovery.adopt(key)
        refill_database(snapshot.path, done.manifest.database, key)
        done.erased_again = erasure.repeat_after_restore(began)
        if json.loads(marker.read_bytes())["replacing"] and done.manifest.has_files:
            _delete_other_files(snapshot)
        marker.unlink()
    return done


def go_back(copy: Path) -> Path | None:
    """Put the copy from before an upgrade in the database's place, and leave it unmigrated.

    Returns where the replaced database is kept. If it is interrupted, it is like a restore.
    """
    if copy.is_dir() == (connection.vendor == "sqlite"):
        raise CommandError(f"{copy} is of another kind of database. Is DATABASE_URL right?")
    dump = layout.find(copy)[1][-1] if copy.is_dir() else None
    contents = dump.open().database if dump else None
    marker = startup_checks.half_restored()
    with exclusive_access():
        replaced = None if was_begun(marker) else _set_old_data_aside(marker, may_replace=True)
        _empty_database()
        if dump and contents:
            tables.load(dump.path, contents)
            append_only.guard_tables(connection.alias)
        else:
            disk.write_pieces(_sqlite_file(), disk.read_pieces(copy))
            storage.flush(_sqlite_file().parent)
        marker.unlink()
    return replaced


@contextmanager
def exclusive_access() -> Iterator[None]:
    """Take the installation for this process alone, or refuse if Smearlab is running."""
    with ExitStack() as stack:
        try:
            stack.enter_context(home.lock(settings.SMEARLAB_HOME, "up", wait=False))
        except BlockingIOError:
            raise CommandError("Smearlab is running. Stop it first.") from None
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(
                    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
                    "AND usename = current_user AND pid <> pg_backend_pid() "
                    "AND backend_type = 'client backend'"
                )
                if cursor.fetchone()[0]:
                    raise CommandError("The database is in use. Stop the web server and workers.")
        stack.enter_context(locks.hold("migrate"))
        yield


def begin(marker: Path, **details: bool) -> None:
    disk.write(marker, json.dumps({"database": _database_address(), **details}).encode())
    storage.flush(marker.parent)


def was_begun(marker: Path) -> bool:
    """Whether a restore or move was begun on this database, which may then be emptied."""
    return marker.exists() and json.loads(marker.read_bytes())["database"] == _database_address()


def holds_data() -> bool:
    try:
        present = connection.introspection.table_names()
        if "django_migrations" in present and "labsite_site" not in present:
            raise CommandError("The database belongs to another program. Use an empty one.")
        with connection.cursor() as cursor:
            for table in {"labsite_site", "labsite_user"}.intersection(present):
                cursor.execute(f"SELECT 1 FROM {table} LIMIT 1")
                if cursor.fetchone():
                    return True
    except DatabaseError:
        if connection.vendor == "sqlite":  # Damaged, which is a reason to restore.
            return True
        raise
    return False


def refill_database(folder: Path, contents: tables.Contents, key: Key | None = None) -> None:
    """Replace all that the database holds, and bring it up to this release."""
    _empty_database()
    tables.load(folder, contents, key)
    # Django's own, as ours would wait for the lock that is held here.
    call_command(migrate.Command(), verbosity=0, skip_checks=True)


def _empty_database() -> None:
    if connection.vendor == "sqlite":
        connection.close()
        for ending in snapshots.SQLITE_FILES:
            Path(f"{_sqlite_file()}{ending}").unlink(missing_ok=True)
    else:
        tables.drop_all()


def _set_old_data_aside(marker: Path, *, may_replace: bool) -> Path | None:
    """Begin the restore, and return where the home's old database is kept, if it had one."""
    if startup_checks.moved_away().exists():
        startup_checks.refuse_unusable_home()
    if not holds_data():
        # A bucket under an empty database may be another server's, so no file will be deleted.
        begin(marker, replacing=False)
        return None
    if not may_replace:
        raise CommandError(
            "This home already holds data. To give up all that was done since the backup, "
            "add --replace. Nothing was changed."
        )
    if connection.vendor == "sqlite":
        connection.close()
        begin(marker, replacing=True)
        return snapshots.set_aside(_sqlite_file(), "restore")
    copy = None
    with suppress(startup_checks.NewerRelease):  # Going back to this release, which cannot read it.
        copy = snapshots.make("restore")
    begin(marker, replacing=True)
    return copy


def _database_address() -> list[str]:
    return [str(connection.settings_dict[part]) for part in ("HOST", "PORT", "NAME")]


def _sqlite_file() -> Path:
    return Path(connection.settings_dict["NAME"])


def _restore_files(snapshot: Snapshot, done: Restored) -> None:
    """Copy the backup's files into place. A damaged one is noted and skipped."""
    erased = {f"{MEDIA}/{name}" for name in erasure_register.erased_files()}
    for entry in snapshot.entries():
        if entry.path in erased:
            continue
        fault = entry.fault
        if not _is_in_place(entry):
            data, fault = snapshot.pool.fetch(entry)
            if data is not None:
                store, name = stored_files.locate(entry.path)
                _write(name, data, store)
        if fault:
            done.faults.append(f"{entry.path}: {fault}")
        else:
            done.files += 1
    if not settings.SMEARLAB_S3_URL and sys.platform != "win32":
        os.sync()  # Once, as flushing each file and its folders costs far more than writing it.


def _write(name: str, data: bytes, store: Storage) -> None:
    if sys.platform == "win32":  # It cannot flush all files at once.
        storage.put(name, data, store)
    else:
        store.delete(name)
        store.save(name, ContentFile(data))


def _is_in_place(entry: Entry) -> bool:
    try:
        return stored_files.digest(stored_files.read(entry.path)) == entry.sha256
    except FileNotFoundError:
        return False


def _delete_other_files(snapshot: Snapshot) -> None:
    """Delete the files that the backup does not list, which no erasure would ever find."""
    places = [(MEDIA, default_storage, "sites"), (BUNDLES, bundles.store(), "")]
    with layout.index(snapshot.entries()) as wanted:
        for top, store, below in places:
            for name in storage.names(below, store):
                if not wanted.at(f"{top}/{name}"):
                    store.delete(name)
