"""Folders and files that only their owner can read, and that survive a power cut."""

import os
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

# On Windows, folders take the rights of the user's own folder. There 0o700 would shut the user out
# of whatever Smearlab writes while it runs as administrator.
FOLDER_MODE = 0o777 if sys.platform == "win32" else 0o700


def make_folder(path: Path) -> None:
    path.mkdir(mode=FOLDER_MODE, parents=True, exist_ok=True)


def write(path: Path, pieces: Iterable[bytes]) -> None:
    """Write a file whole or not at all. Flush its folder afterwards to make the name durable."""
    draft = path.with_name(f"{path.name}.partial")
    try:
        with open(draft, "wb", opener=partial(os.open, mode=0o600)) as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
