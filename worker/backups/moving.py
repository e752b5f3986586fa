"""Moving a home's SQLite database into the PostgreSQL that DATABASE_URL names."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError
from django.db import connection, connections
from django.db.utils import ConnectionHandler

from labsite import private_files
from labsite.db import snapshots, startup_checks
from worker.backups import restoring, tables

OLD = "sqlite"


def move() -> tuple[tables.Contents, Path]:
    """Move the data, resumably. Returns what was moved, and where the SQLite file is kept."""
    old, marker = settings.SMEARLAB_HOME / "smearlab.sqlite3", startup_checks.half_moved()
    if connection.vendor != "postgresql":
        raise CommandError("Set DATABASE_URL to the empty PostgreSQL database to move into.")
    if not old.exists():
        raise CommandError(f"There is no {old} to move.")
    if settings.SMEARLAB_S3_URL and (settings.SMEARLAB_HOME / "media").exists():
        raise CommandError(
            "This moves no images into a bucket. Unset SMEARLAB_S3_URL, or use `backup` with the "
            "old settings and `restore` with the new ones."
        )
    with restoring.exclusive_access():
        if startup_checks.half_restored().exists():
            startup_checks.refuse_unusable_home()
        if not restoring.was_begun(marker) and restoring.holds_data():
            raise CommandError("The PostgreSQL database already holds data. Use an empty one.")
        # It holds patients, so it has a fixed name: a second try removes what a kill left.
        scratch = settings.SMEARLAB_HOME / "moving"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(mode=private_files.FOLDER_MODE)
        try:
            with _opened(old), tables.frozen(OLD) as source:
                contents = source.dump(scratch)
                restoring.begin(marker)
                restoring.refill_database(scratch, contents)
        finally:
            shutil.rmtree(scratch)
        marker.rename(startup_checks.moved_away())
        return contents, snapshots.set_aside(old, "postgresql")


@contextmanager
def _opened(path: Path) -> Iterator[None]:
    """Open the SQLite database, unless a web server or worker could still write to it."""
    with closing(sqlite3.connect(path, timeout=0)) as probe:
        try:
            probe.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        except sqlite3.OperationalError as error:
            raise CommandError(f"{path} is in use ({error}). Stop Smearlab first.") from error
    given = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": path}}
    database = ConnectionHandler(given)["default"]
    database.alias, connections[OLD] = OLD, database
    try:
        yield
    finally:
        database.close()
        del connections[OLD]
