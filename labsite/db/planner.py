"""What the databases need to plan Smearlab's queries well."""

from typing import Any

from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper

# For PostgreSQL, where its admin has not said otherwise.
SETTINGS = {
    # The default is for spinning disks, and reads all sites' slides to join a month of one site's.
    "random_page_cost": "1.1",
    # Compiling a query takes longer than any page's should run.
    "jit": "off",
}


def tune(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.executemany(
                "SELECT set_config(name, %s, false) FROM pg_settings "
                "WHERE name = %s AND source = 'default'",
                [(value, name) for name, value in SETTINGS.items()],
            )


def refresh_statistics() -> None:
    """Run SQLite's ANALYZE on each table whose size has changed twofold. PostgreSQL does its own.

    `PRAGMA optimize` would not do. It reads only the start of an index, and so takes a site for a
    small part of a table that may be all that site's.
    """
    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_stat1'")
        known = {}
        if cursor.fetchone():
            cursor.execute("SELECT tbl, max(CAST(stat AS integer)) FROM sqlite_stat1 GROUP BY tbl")
            known = dict(cursor.fetchall())
        for table in connection.introspection.table_names():
            name, before = connection.ops.quote_name(table), known.get(table, 0)
            cursor.execute(f"SELECT count(*) FROM {name}")
            if not before / 2 <= cursor.fetchone()[0] <= before * 2:
                cursor.execute(f"ANALYZE {name}")  # One at a time, since writers wait meanwhile.
        if known:  # An upgrade may have added indexes.
            cursor.execute(
                "SELECT name FROM sqlite_master WHERE type = 'index' "
                "AND name NOT IN (SELECT idx FROM sqlite_stat1 WHERE idx IS NOT NULL)"
            )
            for (index,) in cursor.fetchall():
                cursor.execute(f"ANALYZE {connection.ops.quote_name(index)}")
