from pathlib import Path
from typing import Any

from django.apps import AppConfig

from labsite.db import snapshots


def dump_database(folder: Path, **kwargs: Any) -> None:
    from worker.backups import saving  # Too slow to import at every start.

    saving.save_database_alone(folder)


class BackupsConfig(AppConfig):
    name = "worker.backups"

    def ready(self) -> None:
        snapshots.dump_wanted.connect(dump_database)
