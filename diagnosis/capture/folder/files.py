"""Finding the photos in a folder, and telling whether the camera has finished writing one."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from diagnosis.vision.folders import is_image, is_litter


@dataclass(frozen=True, order=True)
class Photo:
    """One state of one file. Cameras reuse names, so a file that changes is another photo."""

    path: Path
    size: int
    modified: int

    @classmethod
    def at(cls, path: Path) -> "Photo":
        status = path.stat()
        return cls(path, status.st_size, status.st_mtime_ns)


def find(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Photo]:
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = [name for name in folders if not is_litter(name)]
        for path in (Path(parent, name) for name in names if not is_litter(name)):
            if is_image(path) and path.is_file():
                with suppress(FileNotFoundError):
                    yield Photo.at(path)


def open_for_writing() -> set[Path]:
    """As far as this account may see. A writer on another computer does not show."""
    return {
        Path(file.path)
        for process in psutil.process_iter(["open_files"])
        for file in process.info["open_files"] or []
        if getattr(file, "mode", "w") != "r"
    }
