"""A photo that kills each worker that opens it.

No file is known to do so. This one is a named pipe in the photo's place, whose reader is killed.
"""

import os
from contextlib import suppress
from pathlib import Path

from benchmarks.faults import faults
from benchmarks.harness.clients import drawn_photo
from benchmarks.harness.rig import Rig
from diagnosis.intake import photos
from labsite.models import Membership


class Poison:
    def __init__(self, rig: Rig) -> None:
        """Call it before the worker starts."""
        self.rig, self.kills = rig, 0
        # At a site of its own, so that its tries come amid the others' work and not after it.
        rig.add_person("poisoner", "poison")
        member = Membership.objects.get(site__code="poison")
        self.field = photos.receive(
            member.site, member.user, patient="poison", slide="poison", data=drawn_photo(0, 30)
        ).field
        self.path = Path(self.field.image.path)
        self.path.unlink()
        os.mkfifo(self.path)
        # Held open, so that a reader waits in `read`, where it can be found.
        self.descriptor = os.open(self.path, os.O_RDWR)

    def strike(self) -> bool:
        readers = [child for child in self.rig.worker_children() if self._is_open_in(child.pid)]
        faults.kill(readers)
        self.kills += len(readers)
        return bool(readers)

    def _is_open_in(self, pid: int) -> bool:
        with suppress(OSError):
            return any(link.readlink() == self.path for link in Path(f"/proc/{pid}/fd").iterdir())
        return False
