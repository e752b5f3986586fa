"""The folder that holds an installation's state: database, images, job queue and secret."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import filelock

from labsite import private_files

SECRET_KEY_FILE = "secret-key"
DEFAULT_PORT = 8000


def create(home: Path) -> None:
    """Make the folder, readable by its owner only: it will hold patients' data."""
    private_files.make_folder(home)


@contextmanager
def lock(home: Path, name: str, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock between processes, which the kernel frees if the holder is killed.

    Without `wait`, raises BlockingIOError when another process has it.
    """
    create(home)
    # The file stays, so that the lock can be taken again on a full disk.
    file = filelock.FileLock(
        home / f".{name}.lock", mode=0o600, thread_local=False, preserve_lock_file=True
    )
    try:
        held = file.acquire(blocking=wait)
    except filelock.Timeout:
        raise BlockingIOError(f"Another process holds the lock {name}.") from None
    with held:
        yield


def remember_address(home: Path, address: str) -> None:
    with suppress(OSError):  # A full disk must not keep Smearlab from starting.
        if address != last_address(home) or not has_run(home):
            (home / "address").write_text(address)


def has_run(home: Path) -> bool:
    """Whether `up` has ever served this home."""
    return (home / "address").exists()


def last_address(home: Path) -> str:
    """Where `up` last served this home, for the links that other commands print."""
    path = home / "address"
    return (path.exists() and path.read_text()) or f"http://localhost:{DEFAULT_PORT}"


def last_port(home: Path) -> int:
    return urlsplit(last_address(home)).port or DEFAULT_PORT


def secret_key(home: Path) -> str:
    """This installation's own secret, made on first use."""
    path = home / SECRET_KEY_FILE
    with lock(home, SECRET_KEY_FILE):
        if not path.exists() or not path.stat().st_size:
            private_files.write(path, [secrets.token_urlsafe(50).encode()])
        return path.read_text().strip()
