"""The record of the last upgrade, which names the copy of the database from before it."""

from datetime import datetime
from pathlib import Path

from django.conf import settings
from django.utils import timezone
from pydantic import BaseModel

from labsite import __version__, private_files
from labsite.db import snapshots
from labsite.db.startup_checks import Migration


class Upgrade(BaseModel):
    release: str
    began_at: datetime
    copy_name: str
    before: set[Migration]
    goal: set[Migration]

    @property
    def copy_path(self) -> Path:
        return snapshots.folder() / self.copy_name


def last() -> Upgrade | None:
    return Upgrade.model_validate_json(_path().read_bytes()) if _path().exists() else None


def begin(applied: set[Migration], goal: set[Migration]) -> Path:
    """Copy the database, and return the copy. An upgrade that was cut off keeps its first one."""
    # A half-migrated database never serves, so nothing has been added to it since that copy.
    if (earlier := last()) and earlier.before < applied and earlier.goal - applied:
        upgrade = earlier.model_copy(update={"release": __version__, "goal": goal})
    else:
        name, now = snapshots.make(__version__).name, timezone.now()
        upgrade = Upgrade(
            release=__version__, began_at=now, copy_name=name, before=applied, goal=goal
        )
    private_files.write(_path(), [upgrade.model_dump_json().encode()])
    return upgrade.copy_path


def forget() -> None:
    """After going back, the copy falls behind the work, so nothing may return to it again."""
    _path().unlink(missing_ok=True)


def _path() -> Path:
    return settings.SMEARLAB_HOME / "last-upgrade.json"
