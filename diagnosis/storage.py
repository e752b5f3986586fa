"""Files that belong to a site. They are written before the rows that point to them."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage


class Staging:
    """Files that are removed again unless `keep` is called."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def write(self, site_id: int, kind: str, jpeg: bytes) -> str:
        """Store a JPEG under a new name, so that it survives a power cut."""
        token = secrets.token_hex(16)
        name = f"sites/{site_id}/{kind}/{token[:2]}/{token}.jpg"
        self.names.append(name)  # First, since a full disk leaves half a file.
        default_storage.save(name, ContentFile(jpeg))
        if isinstance(default_storage, FileSystemStorage):
            _flush(Path(default_storage.location), name)
        return name

    def keep(self) -> None:
        self.names.clear()


@contextmanager
def staging() -> Iterator[Staging]:
    files = Staging()
    try:
        yield files
    finally:
        for name in files.names:
            default_storage.delete(name)


def read(name: str | None) -> bytes:
    with default_storage.open(name or "") as file:
        return bytes(file.read())


def _flush(root: Path, name: str) -> None:
    # A new name is only durable once each folder above it is.
    for path in (Path(name), *Path(name).parents):
        descriptor = os.open(root / path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
