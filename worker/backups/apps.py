from pathlib import Path
from typing import Any

from django.apps import AppConfig


def dump_database(folder: Path, **kwargs: Any) -> None:
    from worker.backups import saving  # Too slow to import at every start.

    saving.save_database_alone(folder)


class BackupsConfig(AppConfig):
    name = "worker.backups"

    def ready(self) -> None:
        from diagnosis import signals
        from labsite import frame
        from labsite.db import snapshots
        from worker.backups import daily

        signals.patient_erased.connect(daily.follow_erasure)
        frame.add_fragment("banners", "backups/banner.html")
        frame.add_fragment("today-notices", "backups/reminder.html", 90)
        snapshots.dump_wanted.connect(dump_database)
