from typing import Any

from worker.backups import moving
from worker.backups.management.base import MaintenanceCommand


class Command(MaintenanceCommand):
    help = "Move this home's SQLite database into the PostgreSQL that DATABASE_URL names."
    after_failure = "Nothing was moved, and the SQLite database is as it was."

    def run(self, options: dict[str, Any]) -> None:
        contents, kept = moving.move()
        self.stdout.write(
            f"Moved {sum(contents.rows.values())} rows of {len(contents.rows)} tables."
        )
        self.stdout.write("From now on, start Smearlab with this DATABASE_URL.")
        self.stdout.write(f"The SQLite database is kept in {kept}")
