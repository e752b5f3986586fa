"""Starting a backup when one was asked for or is due."""

import subprocess
from datetime import timedelta
from pathlib import Path

from django.conf import settings

from labsite.db import locks
from labsite.models import Site
from labsite.processes import children
from worker.backups import daily
from worker.backups.models import Backup, BackupQuerySet, BackupRequest

RETRY_AFTER = timedelta(hours=1)


def folder() -> Path | None:
    name = settings.SMEARLAB_BACKUP_DIR
    return Path(name).expanduser().resolve() if name else None


def next_arguments() -> list[str] | None:
    """The arguments of `smearlab backup` for the backup that should start now, if any."""
    if not Site.objects.exists():
        return None
    if request := BackupRequest.objects.order_by("pk").first():
        return [request.folder]
    if (scheduled := folder()) and _is_due(Backup.objects.filter(folder=str(scheduled))):
        return [str(scheduled)]
    # Also when the scheduled one keeps failing, as with an unplugged disk.
    if _is_due(Backup.objects.filter(has_files=False)) and not (
        scheduled and Backup.objects.usable().younger_than(_period()).exists()
    ):
        return ["--daily"]
    return None


def start_if_due() -> subprocess.Popen[bytes] | None:
    """Run the backup in a process of its own: it may take hours, and patients' photos wait."""
    try:
        with locks.hold("backup", wait=False):
            daily.delete_stale()
            arguments = next_arguments()
    except BlockingIOError:
        return None
    if arguments is None:
        return None
    return children.start_module("django", "backup", *arguments, stdout=subprocess.DEVNULL)


def is_running() -> bool:
    if not Backup.objects.filter(finished_at=None).younger_than(timedelta(days=2)).exists():
        return False
    try:
        with locks.hold("backup", wait=False):
            return False
    except BlockingIOError:
        return True


def _period() -> timedelta:
    return timedelta(hours=settings.SMEARLAB_BACKUP_HOURS)


def _is_due(attempts: BackupQuerySet) -> bool:
    """Whether a backup is due. It goes by age, since many clinics are off at night."""
    return not (
        attempts.usable().younger_than(_period()).exists()
        or attempts.younger_than(RETRY_AFTER).exists()
    )
