"""Checks that refuse data from a newer release, or half restored, or moved elsewhere."""

from collections.abc import Iterable
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from labsite import __version__

Migration = tuple[str, str]


class NewerRelease(CommandError):
    pass


def refuse_newer(applied: Iterable[Migration], loader: MigrationLoader) -> None:
    squashed = {tuple(old) for new in loader.replacements.values() for old in new.replaces}
    if unknown := set(applied) - set(loader.disk_migrations) - squashed:
        raise NewerRelease(
            f"This data was written by a newer release than Smearlab {__version__} "
            f"(it has migration {'.'.join(max(unknown))}). Install that release or a "
            "later one. Nothing was changed."
        )


def half_restored() -> Path:
    """A file that exists from when a restore first changes the home until it has ended."""
    return settings.SMEARLAB_HOME / "restoring"


def half_moved() -> Path:
    """A file that exists during a move to PostgreSQL. The SQLite database is still usable."""
    return settings.SMEARLAB_HOME / "moving-to-postgresql"


def moved_away() -> Path:
    """A file that exists once the home's database has moved to PostgreSQL."""
    return settings.SMEARLAB_HOME / "moved-to-postgresql"


def refuse_unusable_home() -> None:
    """Refuse a home that is half restored, half moved or moved, which would lack patients."""
    if half_restored().exists():
        raise CommandError(
            "A restore into this home did not finish. Run `smearlab restore` or `go-back` again."
        )
    if half_moved().exists() and connection.vendor == "postgresql":
        raise CommandError("The move did not finish. Run `smearlab move-to-postgresql` again.")
    if moved_away().exists() and connection.vendor == "sqlite":
        raise CommandError("This home's database has moved to PostgreSQL. Set DATABASE_URL.")
