"""Writing and reading a backup's files, which are encrypted if a key is given."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from labsite import private_files
from worker.backups.encryption import Key, decrypt, encrypt

PIECE_BYTES = 2**16


def write_pieces(path: Path, pieces: Iterable[bytes], key: Key | None = None) -> None:
    private_files.write(path, encrypt(pieces, key))


def read_pieces(path: Path, key: Key | None = None) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from decrypt(iter(partial(file.read, PIECE_BYTES), b""), key)


def write(path: Path, data: bytes, key: Key | None = None) -> None:
    write_pieces(path, [data], key)


def read(path: Path, key: Key | None = None) -> bytes:
    return b"".join(read_pieces(path, key))
