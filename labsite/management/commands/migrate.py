"""Django's `migrate`, made safe for an upgrade and for two commands at once."""

import sqlite3
from contextlib import ExitStack
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.core.management.commands import migrate
from django.db import DatabaseError, connections
from django.db.migrations.loader import MigrationLoader

from labsite import home
from labsite.db import locks, startup_checks, upgrades
from labsite.db.startup_checks import Migration


class Command(migrate.Command):
    help = "Bring the database up to this release. It is backed up first."

    def check(self, *args: Any, **kwargs: Any) -> None:
        home.create(settings.SMEARLAB_HOME)  # The checks open the database.
        super().check(*args, **kwargs)

    def handle(self, *args: Any, **options: Any) -> None:
        with ExitStack() as stack:
            try:
                home.create(settings.SMEARLAB_HOME)
                stack.enter_context(locks.hold("migrate"))
                startup_checks.refuse_unusable_home()
                loader = MigrationLoader(connections[options["database"]])
            except (OSError, DatabaseError) as error:
                raise CommandError(f"Cannot open Smearlab's data: {error}") from error
            applied = set(loader.applied_migrations)
            startup_checks.refuse_newer(applied, loader)
            only_looking = options["plan"] or options["check_unapplied"]
            if applied and set(loader.disk_migrations) - applied and not only_looking:
                self.back_up(applied, set(loader.disk_migrations))
            super().handle(*args, **options)

    def back_up(self, applied: set[Migration], goal: set[Migration]) -> None:
        try:
            path = upgrades.begin(applied, goal)
        except (OSError, DatabaseError, sqlite3.Error) as error:
            raise CommandError(f"Not upgrading, because the backup failed: {error}") from error
        self.stdout.write(f"Upgrading the database. `smearlab go-back` returns to its copy, {path}")
