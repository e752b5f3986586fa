from pathlib import Path
from typing import Any

from django.apps import AppConfig

from labsite import copies


def dump_database(folder: Path, **kwargs: Any) -> None:
    from upkeep.backups import saving  # Too slow to import at every start.

    saving.save_database_alone(folder)


class BackupsConfig(AppConfig):
    name = "upkeep.backups"

    def ready(self) -> None:
        copies.dump_wanted.connect(dump_database)
