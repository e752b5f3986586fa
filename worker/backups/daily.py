"""The default backup: the database alone, in the home, when no other backup is recent.

It guards against a damaged database, and not against a lost disk. An erased patient must leave no
trace in the home, so an erasure deletes these backups, and the schedule then makes a new one.
"""

import shutil
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction

from worker.backups.models import Backup

KEEP = 7


def folder() -> Path:
    return settings.SMEARLAB_HOME / "backups" / "daily"


def follow_erasure(**kwargs: Any) -> None:
    """Mark the rows in the erasure's transaction, so that `delete_stale` makes up for a crash."""
    if Backup.objects.filter(has_files=False).update(holds_erased=True):
        transaction.on_commit(lambda: shutil.rmtree(folder(), ignore_errors=True))


def delete_stale() -> None:
    """Call while holding the backup lock."""
    if stale := list(Backup.objects.filter(holds_erased=True).values_list("pk", flat=True)):
        if folder().exists():
            shutil.rmtree(folder())
        Backup.objects.filter(pk__in=stale).delete()
