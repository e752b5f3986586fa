from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from worker.backups import decrypting, layout
from worker.backups.management.base import MaintenanceCommand


class Command(MaintenanceCommand):
    help = "Copy a backup without its encryption, so that release 0.3.0 can restore it."
    after_failure = "The copy is not finished. Put that right, and run this again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.add_backup_argument(parser)
        parser.add_argument(
            "copy", type=Path, metavar="FOLDER", help="a new folder on the server's own disk"
        )

    def run(self, options: dict[str, Any]) -> None:
        folder, snapshots = layout.find(options["path"])
        copy = options["copy"].expanduser().resolve()
        faults = decrypting.decrypt(folder, snapshots[-1], copy)
        made = snapshots[-1].manifest()
        self.stdout.write(
            f"{copy} holds the backup of {made.made_at:%Y-%m-%d %H:%M} UTC, which release "
            f"{made.release} or a later one can restore.\n"
            "It names patients and is not encrypted, so delete it after the restore."
        )
        if faults:
            self.list_faults(faults)
            raise CommandError(
                f"Missing or altered in the backup: {len(faults)} of its files. The rest is copied."
            )
