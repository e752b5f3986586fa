"""What all the sites depend on, as the web server finds it."""

import shutil
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone
from kombu.exceptions import OperationalError

from diagnosis import storage
from labsite import jobs
from worker.backups.models import Backup

LEAST_FREE_BYTES = 5 * 2**30


@dataclass(frozen=True)
class Server:
    storage_is_up: bool
    broker_is_up: bool
    free_bytes: int
    total_bytes: int
    backed_up_at: datetime | None
    backup_error: str

    @property
    def disk_is_low(self) -> bool:
        return self.free_bytes < LEAST_FREE_BYTES

    @property
    def backup_is_overdue(self) -> bool:
        """One turn may be missed, so that a backup in progress raises no alarm."""
        allowed = 2 * timedelta(hours=settings.SMEARLAB_BACKUP_HOURS)
        return self.backed_up_at is None or timezone.now() - self.backed_up_at > allowed


def inspect() -> Server:
    # The photos, which are what fills a disk, may have one of their own.
    folder = settings.MEDIA_ROOT if settings.MEDIA_ROOT.is_dir() else settings.SMEARLAB_HOME
    disk = shutil.disk_usage(folder)
    return Server(
        storage_is_up=_storage_answers(),
        broker_is_up=_broker_answers(),
        free_bytes=disk.free,
        total_bytes=disk.total,
        backed_up_at=Backup.last_good(),
        backup_error=Backup.last_failure(),
    )


def _storage_answers() -> bool:
    try:
        list(storage.names("nothing"))
    except OSError:
        return False
    return True


def _broker_answers() -> bool:
    try:
        with jobs.sender().connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except OperationalError:
        return False
    return True
