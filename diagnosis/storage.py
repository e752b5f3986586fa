"""Stored files, on the disk or in a bucket. They are written before the rows that point to them."""

import hashlib
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, Storage, default_storage

logger = logging.getLogger(__name__)


class Staging:
    """A site's files, which are removed again unless `keep` is called."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def write(self, site_id: int, kind: str, data: bytes, suffix: str = ".jpg") -> str:
        """Store under a new name. It ends in a checksum, by which damage can be found."""
        token, checksum = secrets.token_hex(16), hashlib.sha256(data).hexdigest()[:16]
        name = f"sites/{site_id}/{kind}/{token[:2]}/{token}-{checksum}{suffix}"
        self.names.append(name)  # First, since a write that fails may yet have arrived.
        put(name, data)
        return name

    def keep(self) -> None:
        self.names.clear()


@contextmanager
def staging() -> Iterator[Staging]:
    files = Staging()
    try:
        yield files
    finally:
        try:
            for name in files.names:
                default_storage.delete(name)
        except OSError as error:  # It must not hide the reason for which they were not kept.
            logger.warning("Could not remove files that were not kept: %s", error)


def put(name: str, data: bytes, store: Storage = default_storage) -> None:
    """Store under exactly this name, whole or not at all, so that it survives a power cut."""
    if not isinstance(store, FileSystemStorage):
        store.save(name, ContentFile(data))
        return
    draft = f"{name}.{secrets.token_hex(4)}.partial"
    try:
        store.save(draft, ContentFile(data))
        _flush(store.path(draft))
        Path(store.path(draft)).replace(store.path(name))
    finally:
        store.delete(draft)
    for folder in Path(name).parents:  # A new name is only durable once each folder above it is.
        _flush(store.path(str(folder)))


def read(name: str | None, store: Storage = default_storage) -> bytes:
    with store.open(name or "") as file:
        return bytes(file.read())


def names(folder: str = "", store: Storage = default_storage) -> Iterator[str]:
    """Every file below a folder, which need not exist."""
    try:
        folders, files = store.listdir(folder)
    except FileNotFoundError:
        return
    yield from (str(PurePosixPath(folder, file)) for file in sorted(files))
    for below in sorted(folders):
        yield from names(str(PurePosixPath(folder, below)), store)


def _flush(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
