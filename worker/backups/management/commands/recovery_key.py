from typing import Any

from django.core.management import CommandError

from worker.backups import recovery
from worker.backups.management.base import MaintenanceCommand


class Command(MaintenanceCommand):
    help = "Print the recovery sheet, which opens encrypted backups, and type its key back."

    def run(self, options: dict[str, Any]) -> None:
        self.open_data()
        self.print_recovery_sheet(recovery.own_key())
        if not recovery.is_confirmed() and not self.ask_key_back():
            raise CommandError("That is not the key. Check your copy, and run this again.")
        self.stdout.write("The key is confirmed. Keep the sheet away from the backup disk.")
