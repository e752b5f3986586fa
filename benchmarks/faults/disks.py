"""A small file system in memory, which only the run can see and which ends with it."""

import errno
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

SIZE = "512M"
# With process ids of its own too, so that nothing the run starts can outlive it.
UNSHARE = ["unshare", "--mount", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
if os.geteuid():
    UNSHARE += ["--map-current-user", "--keep-caps"]


def can_unshare() -> bool:
    probe = [*UNSHARE, "mount", "-t", "tmpfs", "probe", tempfile.gettempdir()]
    return (
        bool(shutil.which("unshare")) and not subprocess.run(probe, capture_output=True).returncode
    )


@dataclass(frozen=True)
class Disk:
    folder: Path
    is_small: bool

    def fill(self) -> None:
        """To the last byte. Call it again to take what has been freed since."""
        if not (self.is_small and self.folder.is_mount()):
            raise RuntimeError("The run fills only a disk that it made.")
        with (self.folder / "filler").open("ab", buffering=0) as filler:
            try:
                while True:
                    filler.write(bytes(2**22))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def make_room(self) -> None:
        (self.folder / "filler").unlink()


@contextmanager
def new_disk(*, small: bool) -> Iterator[Disk]:
    with tempfile.TemporaryDirectory(prefix="smearlab-faults-") as folder:
        if small:
            mount = ["mount", "-t", "tmpfs", "-o", f"size={SIZE}", "smearlab", folder]
            subprocess.run(mount, check=True)
        try:
            yield Disk(Path(folder), small)
        finally:
            if small:
                subprocess.run(["umount", "--lazy", folder], check=True)
