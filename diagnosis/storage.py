"""Stored files, on the disk or in a bucket."""

import errno
import os
import secrets
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from django.core.files.base import ContentFile, File
from django.core.files.storage import FileSystemStorage, Storage, default_storage
from django.db import DEFAULT_DB_ALIAS
from django.db.models import FileField, QuerySet
from django.db.models.deletion import Collector


def put(name: str, data: bytes, store: Storage = default_storage) -> None:
    """Store under exactly this name, whole or not at all, so that it survives a power cut."""
    if not isinstance(store, FileSystemStorage):
        store.save(name, ContentFile(data))
        return
    draft = f"{name}.{secrets.token_hex(4)}.partial"
    try:
        store.save(draft, ContentFile(data))
        flush(store.path(draft))
        Path(store.path(draft)).replace(store.path(name))
    finally:
        store.delete(draft)
    # A new name is only durable once each folder above it is, or on Windows the file itself.
    for each in [name] if sys.platform == "win32" else Path(name).parents:
        flush(store.path(str(each)))


def read(name: str | None, store: Storage = default_storage) -> bytes:
    with open_file(name, store) as file:
        return bytes(file.read())


def open_file(name: str | None, store: Storage = default_storage) -> File:
    """Open a file to read. One that can never be opened counts as missing, not as an outage."""
    try:
        if name:
            return store.open(name)
    except (PermissionError, IsADirectoryError, NotADirectoryError) as error:
        if not isinstance(store, FileSystemStorage):
            raise  # A bucket that refuses us refuses every file, until its keys are mended.
        raise FileNotFoundError(errno.ENOENT, error.strerror) from None
    raise FileNotFoundError(errno.ENOENT, "No file is stored.")


def is_writable(store: Storage = default_storage) -> bool:
    """Try to store a file and remove it again, as an upload would."""
    for folder in ("staging", "sites"):
        try:
            store.delete(store.save(f"{folder}/.probe-{secrets.token_hex(4)}", ContentFile(b"?")))
        except OSError:
            return False
    return True


def names(folder: str = "", store: Storage = default_storage) -> Iterator[str]:
    """List every file below a folder, which need not exist."""
    try:
        folders, files = store.listdir(folder)
    except FileNotFoundError:
        return
    yield from (str(PurePosixPath(folder, file)) for file in sorted(files))
    for below in sorted(folders):
        yield from names(str(PurePosixPath(folder, below)), store)


def flush(path: str | Path) -> None:
    """Write a file, or the names in a folder, through to the disk."""
    is_folder = Path(path).is_dir()
    if is_folder and sys.platform == "win32":
        return  # It cannot be opened there. NTFS writes names through with the next file.
    descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def delete_rows(selected: QuerySet[Any]) -> list[str]:
    """Delete rows and all that hangs on them, in any app, and return the names of their files."""
    collector = Collector(DEFAULT_DB_ALIAS)
    collector.collect(selected)
    doomed = [
        *collector.fast_deletes,
        *(
            model._base_manager.filter(pk__in=[row.pk for row in rows])
            for model, rows in collector.data.items()
        ),
    ]
    names = {
        name
        for rows in doomed
        for column in rows.model._meta.concrete_fields
        if isinstance(column, FileField)
        for name in rows.values_list(column.name, flat=True)
    }
    collector.delete()
    return sorted(filter(None, names))
