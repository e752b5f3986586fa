import sys
from argparse import ArgumentParser
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import DatabaseError
from django.utils import timezone

from labsite import home
from labsite.db import locks
from worker.backups import daily, recovery, saving, schedule
from worker.backups.management.base import MaintenanceCommand
from worker.backups.models import Backup, BackupRequest


class Command(MaintenanceCommand):
    help = "Back the database, images and learnt bundles up. The system can go on running."
    after_failure = "The earlier backups are still there."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("folder", nargs="?", type=Path, metavar="FOLDER", help="default: SMEARLAB_BACKUP_DIR")
        add(
            "--keep",
            type=int,
            default=settings.SMEARLAB_BACKUP_KEEP,
            metavar="N",
            help="how many backups the folder keeps (default: %(default)s)",
        )
        add(
            "--daily", action="store_true", help="the database alone, into the home's backups/daily"
        )

    def run(self, options: dict[str, Any]) -> None:
        if options["daily"] and options["folder"]:
            raise CommandError("--daily takes no folder.")
        folder = daily.folder() if options["daily"] else options["folder"] or schedule.folder()
        if folder is None:
            raise CommandError("Name a folder, or set SMEARLAB_BACKUP_DIR.")
        if options["keep"] < 1:
            raise CommandError("--keep and SMEARLAB_BACKUP_KEEP must be at least 1.")
        self.open_data()
        with ExitStack() as stack:
            try:
                stack.enter_context(locks.hold("backup", wait=False))
            except BlockingIOError:
                raise CommandError("Another backup is running.") from None
            if options["daily"]:
                self.back_up(folder, daily.KEEP, with_files=False)
            else:
                self.back_up(folder.expanduser().resolve(), options["keep"], with_files=True)

    def back_up(self, folder: Path, keep: int, *, with_files: bool) -> None:
        attempt = Backup(folder=str(folder), has_files=with_files)
        # A database that is full, or not upgraded yet, can be backed up all the same.
        with suppress(DatabaseError):
            attempt.save()
            BackupRequest.objects.filter(folder=str(folder)).delete()
        try:
            if not with_files:
                home.create(folder.parent)
            saved = saving.save(folder, keep, with_files=with_files)
            attempt.is_saved, attempt.shares_disk = True, saving.shares_disk(folder)
            self.stdout.write(f"Backed up to {saved.path}")
            self.stdout.write(f"Files: {saved.files}, of which {saved.copied} were copied now.")
            if with_files:
                self.tell_of_encryption(saved)
            if saved.faults:
                self.list_faults(saved.faults)
                raise CommandError(
                    f"Missing or altered on the server: {len(saved.faults)} of its files. "
                    "The rest is backed up."
                )
        except Exception as error:
            attempt.error = str(error)
            raise
        finally:
            attempt.finished_at = timezone.now()
            if attempt.pk:
                with suppress(DatabaseError):  # Only these: an erasure may have marked the row.
                    attempt.save(update_fields=["finished_at", "is_saved", "shares_disk", "error"])

    def tell_of_encryption(self, saved: saving.Saved) -> None:
        if not saved.is_encrypted:
            self.stdout.write(
                "It is on the server's own disk, and not encrypted. To encrypt such backups too, "
                "run `smearlab recovery-key` once."
            )
        elif not recovery.is_confirmed():
            self.print_recovery_sheet(recovery.own_key())
            if not (sys.stdin.isatty() and self.ask_key_back()):
                self.stdout.write("The key is not confirmed yet. Run `smearlab recovery-key`.")
