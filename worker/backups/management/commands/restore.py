from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from worker.backups import layout, recovery, restoring
from worker.backups.management.base import MaintenanceCommand


class Command(MaintenanceCommand):
    help = "Restore a backup into an empty home. The system must be stopped."
    after_failure = "The restore did not finish. Put that right, and run it again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.add_backup_argument(parser)
        parser.add_argument(
            "--replace", action="store_true", help="give up the data that the home has now"
        )

    def run(self, options: dict[str, Any]) -> None:
        folder, snapshots = layout.find(options["path"])
        done = restoring.restore(folder, snapshots[-1], replace=options["replace"])
        manifest, say = done.manifest, self.stdout.write
        say(f"Restored the backup of {manifest.made_at:%Y-%m-%d %H:%M} UTC.")
        say(f"Rows: {sum(manifest.database.rows.values())}. Files: {done.files}.")
        if not manifest.has_files:
            say("It held the database alone. The images and bundles were left as they are.")
        if done.erased_again:
            say(f"Patients who were erased since, and stay erased: {done.erased_again}.")
        if done.replaced:
            say(f"The database that it replaced is in {done.replaced}")
        for key in recovery.former_keys_without_sheet():
            say("This computer had another key before, whose sheet was never typed back.")
            say("Copy it if you keep any backup that was made with it. It also stays in this home.")
            self.print_recovery_sheet(key)
        if done.faults:
            self.list_faults(done.faults)
            raise CommandError(
                f"Missing or altered in the backup: {len(done.faults)} of its files. "
                "The rest is restored, and Smearlab can be started."
            )
