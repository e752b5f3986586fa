"""Compressed files of one JSON list a line, which are never held in memory whole."""

import base64
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from worker.backups import disk
from worker.backups.encryption import Key

GZIP = 31  # zlib's `wbits` for that format.
GZIP_START = b"\x1f\x8b\x08"


def write(path: Path, rows: Iterable[Sequence[Any]], key: Key | None = None) -> int:
    encode, count = json.JSONEncoder(default=_as_text, separators=(",", ":")).encode, 0

    def compressed() -> Iterator[bytes]:
        nonlocal count
        compressor = zlib.compressobj(3, wbits=GZIP)
        for row in rows:
            count += 1
            if piece := compressor.compress(f"{encode(row)}\n".encode("ascii")):
                yield piece
        yield compressor.flush()

    disk.write_pieces(path, compressed(), key)
    return count


def read(path: Path, key: Key | None = None) -> Iterator[list[Any]]:
    decompressor, rest = zlib.decompressobj(GZIP), b""
    for piece in disk.read_pieces(path, key):
        *whole, rest = (rest + decompressor.decompress(piece)).split(b"\n")
        yield from map(json.loads, whole)


def is_unencrypted(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(GZIP_START)) == GZIP_START


def _as_text(value: object) -> str:
    """Encode a value for a field's `to_python`. Django's own encoder drops microseconds."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return str(value)
