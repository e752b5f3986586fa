"""Writing files ahead of the rows that point to them, so that a crash loses and leaves nothing.

A `Batch` row is committed before the first file is written, and deleted by the transaction that
saves the rows. Each file also has an empty marker beside it in the store until then. The sweep
deletes a file only when it finds both, so a database that is wrong, empty or restored from an
older day cannot cost a photo that was kept.
"""

import hashlib
import logging
import posixpath
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from uuid import UUID, uuid4

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import QuerySet
from django.db.transaction import TransactionManagementError
from django.utils import timezone

from diagnosis import storage
from diagnosis.models.staging import Batch
from labsite.processes.heartbeat import heartbeat

logger = logging.getLogger(__name__)

MARKERS = "staging"
# A batch not renewed for this long is dead. If its writer does go on, `keep` refuses.
LIFE = timedelta(minutes=1)
RENEW_AFTER = timedelta(seconds=10)


class Staging:
    """A site's files, which are removed again unless `keep` is called."""

    def __init__(self) -> None:
        self.batch = uuid4()
        self.names: list[str] = []
        self.may_be_kept = False

    def write(self, site_id: int, kind: str, data: bytes, suffix: str = ".jpg") -> str:
        """Store under a new name, which ends in a checksum. Call it outside any transaction."""
        if not self.names:
            Batch.objects.create(pk=self.batch)
        token = f"{secrets.token_hex(16)}-{hashlib.sha256(data).hexdigest()[:16]}"
        name = f"sites/{site_id}/{kind}/{token[:2]}/{token}{suffix}"
        self.names.append(name)  # First, since a write that fails may yet have arrived.
        default_storage.save(_marker(self.batch, name), ContentFile(b""))
        storage.put(name, data)
        return name

    def keep(self) -> None:
        """Keep the files. Call this inside the transaction that saves their rows."""
        if not connection.in_atomic_block:
            raise TransactionManagementError("Files are kept in the transaction of their rows.")
        if self.names and not self.row.filter(abandoned=False).delete()[0]:
            raise TimeoutError("The files waited too long for their rows, and were swept away.")
        self.may_be_kept = True

    def were_kept(self) -> bool:
        """Ask the database whether the rows were saved, since a commit can succeed and raise."""
        # The update waits for a commit that is still under way.
        return self.may_be_kept and not (self.row.exists() and self.row.update(abandoned=True))

    @property
    def row(self) -> QuerySet[Batch]:
        return Batch.objects.filter(pk=self.batch)


@contextmanager
def staging() -> Iterator[Staging]:
    files = Staging()
    try:
        with heartbeat(RENEW_AFTER, lambda: files.row.update(touched_at=timezone.now())):
            yield files
    finally:
        try:
            if files.were_kept():
                _unmark(files.batch, files.names)
            elif files.names:
                _discard(files.batch, files.names)
        except (OSError, DatabaseError) as error:
            logger.warning("Left unfinished files to the sweep: %s", type(error).__name__)


def sweep() -> None:
    """Remove the files of writers that died."""
    Batch.objects.filter(touched_at__lt=timezone.now() - LIFE).update(abandoned=True)
    abandoned = set(Batch.objects.filter(abandoned=True).values_list("pk", flat=True))
    marked = _marked()
    for batch in abandoned:
        names = marked.pop(batch, [])
        for folder in set(map(posixpath.dirname, names)):
            for found in storage.names(folder):
                if found.startswith(tuple(names)):  # A half-written file has a longer name.
                    default_storage.delete(found)
        _discard(batch, names)
    # Read after the markers, which are younger than their row: one with no row is done with.
    for batch in marked.keys() - set(Batch.objects.values_list("pk", flat=True)):
        _unmark(batch, marked[batch])


def _discard(batch: UUID, names: list[str]) -> None:
    for name in names:
        default_storage.delete(name)
    _unmark(batch, names)
    Batch.objects.filter(pk=batch).delete()


def _unmark(batch: UUID, names: Iterable[str]) -> None:
    for name in names:
        default_storage.delete(_marker(batch, name))


def _marker(batch: UUID, name: str) -> str:
    return f"{MARKERS}/{batch.hex}--{name.replace('/', '--')}"


def _marked() -> dict[UUID, list[str]]:
    found = defaultdict(list)
    for marker in storage.names(MARKERS):
        batch, *path = marker.removeprefix(f"{MARKERS}/").split("--")
        if len(batch) == 32 and path:  # Not a file manager's own files.
            found[UUID(batch)].append("/".join(path))
    return found
