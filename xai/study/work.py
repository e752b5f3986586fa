"""The work folder, from which an interrupted study goes on."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from diagnosis.vision.arrays import Array


@dataclass(frozen=True)
class Work:
    """A folder of results. Its name holds a digest of all they depend on, so none goes stale."""

    folder: Path

    def part(self, name: str, *depends_on: object) -> "Work":
        digest = hashlib.sha256(json.dumps(depends_on, sort_keys=True).encode()).hexdigest()
        folder = self.folder / f"{name}-{digest[:12]}"
        folder.mkdir(parents=True, exist_ok=True)
        return Work(folder)

    def array(self, name: str, compute: Callable[[], Array]) -> Array:
        path = self.folder / f"{name}.npy"
        if not path.exists():
            values = compute()
            with whole(path) as partial:
                np.save(partial, values)
        return np.asarray(np.load(path))

    def json(self, name: str, compute: Callable[[], Any]) -> Any:
        path = self.folder / f"{name}.json"
        if not path.exists():
            write_whole(path, json.dumps(compute()))
        return json.loads(path.read_text("utf-8"))


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Gives a file to write, which becomes `path` only once it is complete."""
    partial = path.with_stem(f"{path.stem}.partial")
    yield partial
    partial.replace(path)


def write_whole(path: Path, text: str) -> None:
    with whole(path) as partial:
        # A file's name need not be UTF-8.
        partial.write_text(text, "utf-8", "backslashreplace")
