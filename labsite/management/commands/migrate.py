"""Django's `migrate`, made safe for an upgrade and for two commands at once."""

import sqlite3
from contextlib import ExitStack, closing
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.core.management.commands import migrate
from django.db import DatabaseError, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from labsite import __version__, home


class Command(migrate.Command):
    help = "Bring the database up to this release. An SQLite database is backed up first."

    def check(self, *args: Any, **kwargs: Any) -> None:
        home.create(settings.SMEARLAB_HOME)  # The checks open the database.
        super().check(*args, **kwargs)

    def handle(self, *args: Any, **options: Any) -> None:
        connection = connections[options["database"]]
        with ExitStack() as stack:
            try:
                stack.enter_context(home.lock(settings.SMEARLAB_HOME, "migrate"))
                loader = MigrationLoader(connection)
            except (OSError, DatabaseError) as error:
                raise CommandError(f"Cannot open Smearlab's data: {error}") from error
            applied, known = set(loader.applied_migrations), set(loader.disk_migrations)
            squashed = {tuple(old) for new in loader.replacements.values() for old in new.replaces}
            if unknown := applied - known - squashed:
                raise CommandError(
                    f"This data was written by a newer release than Smearlab {__version__} "
                    f"(it has migration {'.'.join(max(unknown))}). Install that release or a "
                    "later one. Nothing was changed."
                )
            only_looking = options["plan"] or options["check_unapplied"]
            if applied and known - applied and connection.vendor == "sqlite" and not only_looking:
                self.back_up(connection)
            super().handle(*args, **options)

    def back_up(self, connection: BaseDatabaseWrapper) -> None:
        folder = settings.SMEARLAB_HOME / "backups"
        path = folder / f"before-{__version__}-{timezone.now():%Y%m%dT%H%M%SZ}.sqlite3"
        draft = path.with_suffix(".partial")
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            with closing(sqlite3.connect(draft)) as copy:
                connection.connection.backup(copy)
            draft.rename(path)
        except (OSError, sqlite3.Error) as error:
            raise CommandError(f"Not upgrading, because the backup failed: {error}") from error
        finally:
            if draft.exists():
                draft.unlink()
        self.stdout.write(f"Upgrading the database. A copy of it is in {path}")
