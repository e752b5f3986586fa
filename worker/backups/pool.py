"""The images and bundles that a folder's backups share, each stored once under its SHA-256."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import InvalidTag

from diagnosis import storage
from labsite import private_files
from worker.backups import disk, stored_files
from worker.backups.encryption import Key, encrypted_size

ENCRYPTED = ".enc"


class Entry(NamedTuple):
    path: str
    # Empty if it was missing.
    sha256: str
    size: int
    # What was already wrong with it on the server.
    fault: str = ""


class Pool:
    """With a key it writes encrypted files, and still finds those from before."""

    def __init__(self, folder: Path, key: Key | None = None) -> None:
        self.path, self.key = folder / "files", key

    def place(self, sha256: str) -> Path:
        """Where a file is, or would be put."""
        plain = self.path / sha256[:2] / sha256
        return plain.with_suffix(ENCRYPTED) if self.key and not plain.exists() else plain

    def files(self) -> Iterator[Path]:
        """List the files, with any that a kill left half written."""
        return self.path.glob(f"??/{'[0-9a-f]' * 64}*")

    def holds(self, entry: Entry) -> bool:
        path = self.place(entry.sha256)
        size = encrypted_size(entry.size) if path.suffix else entry.size
        return path.is_file() and path.stat().st_size == size

    def add(self, sha256: str, data: bytes) -> None:
        plain = self.path / sha256[:2] / sha256
        self.path.mkdir(mode=private_files.FOLDER_MODE, exist_ok=True)
        plain.parent.mkdir(mode=private_files.FOLDER_MODE, exist_ok=True)
        disk.write(plain.with_suffix(ENCRYPTED) if self.key else plain, data, self.key)
        if self.key and plain.exists():
            storage.flush(plain.parent)
            plain.unlink()

    def fetch(self, entry: Entry) -> tuple[bytes | None, str]:
        """Read an entry. Returns its content if intact, and any fault."""
        if not entry.sha256 or not (path := self.place(entry.sha256)).exists():
            return None, stored_files.MISSING
        try:
            data = disk.read(path, self.key if path.suffix else None)
        except OSError:
            return None, stored_files.UNREADABLE
        except InvalidTag:
            return None, stored_files.ALTERED
        if stored_files.digest(data) != entry.sha256:
            return None, stored_files.ALTERED
        return data, entry.fault

    def encrypt_the_rest(self) -> None:
        """One file at a time, so that a disk that is over half full has room."""
        for path in [each for each in self.files() if not each.suffix]:
            self.add(path.name, path.read_bytes())

    def flush(self) -> None:
        for folder in [*self.path.glob("??"), *self.path.parent.glob(self.path.name)]:
            storage.flush(folder)
