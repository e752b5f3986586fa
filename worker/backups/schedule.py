"""Starting a backup when one is due."""

import subprocess
import sys
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from labsite.db import locks
from labsite.models import Site
from worker.backups.models import Backup

RETRY_AFTER = timedelta(hours=1)


def folder() -> Path | None:
    name = settings.SMEARLAB_BACKUP_DIR
    return Path(name).expanduser().resolve() if name else None


def is_due() -> bool:
    """By the last backup's age and not by the hour, since many clinics are off at night."""
    if folder() is None or not Site.objects.exists():
        return False
    now = timezone.now()
    # One that is dated ahead was made under a wrong clock, and must not hold the next one up.
    attempts = Backup.objects.filter(folder=str(folder()), started_at__lte=now)
    since = now - timedelta(hours=settings.SMEARLAB_BACKUP_HOURS)
    return not (
        attempts.filter(is_saved=True, started_at__gt=since).exists()
        or attempts.filter(started_at__gt=now - RETRY_AFTER).exists()
    )


def start_if_due() -> subprocess.Popen[bytes] | None:
    """In a process of its own: it may take hours, and the worker has patients waiting."""
    if not is_due():
        return None
    try:
        with locks.hold("backup", wait=False):
            pass
    except BlockingIOError:
        return None
    command = [sys.executable, "-P", "-m", "django", "backup"]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL)
