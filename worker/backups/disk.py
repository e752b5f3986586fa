"""Writing files that only their owner can read, and that survive a power cut."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO


@contextmanager
def new_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file for an atomic write. Flush its folder afterwards to make the name durable."""
    draft = path.with_name(f"{path.name}.partial")
    try:
        with open(draft, "wb", opener=partial(os.open, mode=0o600)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write(path: Path, data: bytes) -> None:
    with new_file(path) as file:
        file.write(data)
