from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from worker.backups import layout, repairing, verifying
from worker.backups.management.base import MaintenanceCommand


class Command(MaintenanceCommand):
    help = "Find missing or altered files, on this server or in its backups."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_mutually_exclusive_group().add_argument
        add("path", nargs="?", type=Path, metavar="BACKUP", help="a backup, or a folder of them")
        add("--repair-from", type=Path, metavar="BACKUP", help="put the server's bad files back")

    def run(self, options: dict[str, Any]) -> None:
        if options["path"]:
            files, faults = self.check_backups(options["path"])
        else:
            files, faults = self.check_server(options["repair_from"])
        self.list_faults(faults)
        if faults:
            raise CommandError(f"Files checked: {files}. Faults: {len(faults)}.")
        self.stdout.write(f"Files checked: {files}. Nothing is missing or altered.")

    def check_backups(self, path: Path) -> tuple[int, list[str]]:
        folder, snapshots = layout.find(path)
        self.stdout.write(f"Backups: {len(snapshots)}. The newest is {snapshots[-1].path.name}.")
        files, faults = 0, []
        for what, fault in verifying.backups(folder, snapshots):
            files += 1
            if fault:
                faults.append(f"{what}: {fault}")
        return files, faults

    def check_server(self, repair_from: Path | None) -> tuple[int, list[str]]:
        backups = layout.find(repair_from)[1] if repair_from else None
        source = self.open_data()
        faults = [f"database: {fault}" for fault in verifying.database()]
        files, damaged = 0, {}
        for file, fault in verifying.server_files(source):
            files += 1
            if fault:
                damaged[file] = fault
        repaired = repairing.repair(list(damaged), backups) if backups else set()
        for file, fault in damaged.items():
            line = f"{file.path} ({file.model.partition('.')[2].lower()} {file.pk}): {fault}"
            if file.path in repaired:
                self.stdout.write(f"{line}, and now put back")
            else:
                faults.append(line)
        return files, faults
