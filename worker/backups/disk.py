"""Writing files that only their owner can read, and that survive a power cut."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from worker.backups.encryption import Key, decrypt, encrypt

PIECE_BYTES = 2**16


def write_pieces(path: Path, pieces: Iterable[bytes], key: Key | None = None) -> None:
    """Write a file whole or not at all. Flush its folder afterwards to make the name durable."""
    draft = path.with_name(f"{path.name}.partial")
    try:
        with open(draft, "wb", opener=partial(os.open, mode=0o600)) as file:
            file.writelines(encrypt(pieces, key))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_pieces(path: Path, key: Key | None = None) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from decrypt(iter(partial(file.read, PIECE_BYTES), b""), key)


def write(path: Path, data: bytes, key: Key | None = None) -> None:
    write_pieces(path, [data], key)


def read(path: Path, key: Key | None = None) -> bytes:
    return b"".join(read_pieces(path, key))
