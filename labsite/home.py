"""The folder that holds an installation's state: database, images, job queue and secret."""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DEFAULT_PORT = 8000


def create(home: Path) -> None:
    """Make the folder, readable by its owner only: it will hold patients' data."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)


@contextmanager
def lock(home: Path, name: str, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock between processes, which the kernel frees if the holder is killed.

    Without `wait`, raises BlockingIOError when another process has it.
    """
    create(home)
    with (home / f".{name}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield


def remember_address(home: Path, address: str) -> None:
    (home / "address").write_text(address)


def last_address(home: Path) -> str:
    """Where `up` last served this home, for the links that other commands print."""
    path = home / "address"
    return path.read_text() if path.exists() else f"http://localhost:{DEFAULT_PORT}"


def secret_key(home: Path) -> str:
    """This installation's own secret, made on first use."""
    path = home / "secret-key"
    with lock(home, "secret-key"):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text().strip()
