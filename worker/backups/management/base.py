import sqlite3
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError, connection

from labsite import home
from labsite.db import startup_checks
from worker.backups import recovery, tables
from worker.backups.encryption import Key


class MaintenanceCommand(BaseCommand):
    """A command that opens the data without migrating it, and fails with no traceback."""

    requires_system_checks = []
    # What the user is told about the state that a failure leaves.
    after_failure = ""

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            self.run(options)
        except (OSError, DatabaseError, sqlite3.Error) as error:
            raise CommandError(f"{str(error).strip()}. {self.after_failure}".strip()) from error

    def run(self, options: dict[str, Any]) -> None:
        raise NotImplementedError

    def open_data(self) -> tables.Source:
        """Open the database, and refuse an empty one, which means a wrong SMEARLAB_HOME."""
        startup_checks.refuse_unusable_home()
        place = connection.settings_dict["NAME"]
        if connection.vendor != "sqlite" or Path(place).exists():
            home.create(settings.SMEARLAB_HOME)
            if (source := tables.Source()).origin():
                return source
        raise CommandError(f"The database {place} holds no site. Is SMEARLAB_HOME right?")

    def add_backup_argument(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "path", type=Path, metavar="BACKUP", help="a backup, or a folder of them for its newest"
        )

    def print_recovery_sheet(self, key: Key) -> None:
        self.stdout.write(
            f"\nSmearlab recovery sheet {key.number}\n\n    {key.text}\n\n"
            "If this computer fails or is stolen, only this key can open its backups.\n"
            "Copy it twice. Lock the sheets away in two places, and never with the backup disk.\n\n"
        )

    def ask_key_back(self) -> bool:
        try:
            return recovery.confirm(input("Type the key back from your paper: "))
        except EOFError:
            return False

    def list_faults(self, faults: list[str]) -> None:
        for fault in faults:
            self.stdout.write(fault)
