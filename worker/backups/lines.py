"""Compressed files of one JSON list a line, which are never held in memory whole."""

import base64
import gzip
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from worker.backups import disk


def write(path: Path, rows: Iterable[Sequence[Any]]) -> int:
    encode, count = json.JSONEncoder(default=_as_text, separators=(",", ":")).encode, 0
    with disk.new_file(path) as file, gzip.open(file, "wt", 3, "ascii") as text:
        for row in rows:
            text.write(encode(row) + "\n")
            count += 1
    return count


def read(path: Path) -> Iterator[list[Any]]:
    with gzip.open(path, "rt", encoding="ascii") as text:
        yield from map(json.loads, text)


def _as_text(value: object) -> str:
    """Encode a value for a field's `to_python`. Django's own encoder drops microseconds."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return str(value)
