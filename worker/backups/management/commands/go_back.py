from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from labsite.db import upgrades
from worker.backups import restoring
from worker.backups.management.base import MaintenanceCommand


class Command(MaintenanceCommand):
    help = "Put the database back as it was before the last upgrade. The system must be stopped."
    after_failure = "Going back did not finish. Put that right, and run it again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--yes", action="store_true", help="give up all work since the upgrade")

    def run(self, options: dict[str, Any]) -> None:
        if not (upgrade := upgrades.last()):
            raise CommandError("No upgrade is on record in this home. Is SMEARLAB_HOME right?")
        if not upgrade.copy_path.exists():
            raise CommandError(
                f"The copy {upgrade.copy_path} is gone, as it is when one of its patients is "
                "erased. Restore a backup from before the upgrade, with the earlier release. If "
                "that backup is encrypted by now, first run `smearlab decrypt` with this release."
            )
        moment = f"{upgrade.began_at:%Y-%m-%d %H:%M} UTC, before the upgrade to {upgrade.release}"
        if not options["yes"]:
            raise CommandError(
                f"This goes back to {moment}. All requests and results since then are given up. "
                "To do that, add --yes. Nothing was changed."
            )
        replaced = restoring.go_back(upgrade.copy_path)
        upgrades.forget()
        self.stdout.write(f"The database is as it was on {moment}.")
        if replaced:
            self.stdout.write(f"The database that it replaced is in {replaced}")
        self.stdout.write("Now start the earlier release. Starting this one would upgrade again.")
