"""What all the sites depend on, as the web server finds it."""

from dataclasses import dataclass
from datetime import datetime

from kombu.exceptions import OperationalError

from diagnosis import storage
from labsite import jobs
from worker.backups.models import Backup
from worker.monitoring import disk


@dataclass(frozen=True)
class Server:
    storage_is_up: bool
    broker_is_up: bool
    disk: disk.Disk
    backed_up_at: datetime | None
    backup_is_overdue: bool
    backed_up_elsewhere_at: datetime | None
    backup_is_overdue_elsewhere: bool
    backup_error: str


def inspect() -> Server:
    return Server(
        storage_is_up=storage.is_writable(),
        broker_is_up=_broker_answers(),
        disk=disk.inspect(),
        backed_up_at=Backup.last_good(),
        backup_is_overdue=Backup.is_overdue(),
        backed_up_elsewhere_at=Backup.last_elsewhere(),
        backup_is_overdue_elsewhere=Backup.is_overdue_elsewhere(),
        backup_error=Backup.last_failure(),
    )


def _broker_answers() -> bool:
    try:
        with jobs.sender().connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except OperationalError:
        return False
    return True
