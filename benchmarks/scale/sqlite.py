"""Copies a generated network from PostgreSQL, whose SQL the generator speaks, into SQLite."""

import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg2

BATCH = 20_000
# Each column as Django stores its type in SQLite.
AS_STORED = {
    "timestamp with time zone": "to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US')",
    "interval": "(extract(epoch FROM {}) * 1e6)::bigint",
    "uuid": "replace({}::text, '-', '')",
    **dict.fromkeys(("date", "jsonb", "numeric"), "{}::text"),
}
COLUMNS = """
SELECT column_name, data_type FROM information_schema.columns
WHERE table_schema = 'public' AND table_name = %s AND is_generated = 'NEVER'
"""
OWN = "SELECT type, name, sql FROM sqlite_master WHERE sql IS NOT NULL AND name NOT LIKE 'sqlite%'"


def copy(url: str, path: Path) -> None:
    """Into a migrated database. Its indexes and triggers are made again at the end."""
    with (
        closing(psycopg2.connect(url)) as source,
        closing(sqlite3.connect(path)) as target,
    ):
        target.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        parts = target.execute(OWN).fetchall()
        for kind, name, _ in parts:
            if kind != "table":
                target.execute(f'DROP {kind} "{name}"')
        for kind, name, _ in parts:
            if kind == "table":
                _copy_table(source, target, name)
        for kind, _, statement in parts:
            if kind != "table":
                target.execute(statement)
        target.commit()


def _copy_table(source, target: sqlite3.Connection, table: str) -> None:
    with source.cursor() as cursor:
        cursor.execute(COLUMNS, [table])
        types = {f'"{name}"': kind for name, kind in cursor.fetchall()}
    values = ", ".join(AS_STORED.get(kind, "{}").format(name) for name, kind in types.items())
    insert = f"INSERT INTO {table} ({', '.join(types)}) VALUES ({', '.join('?' * len(types))})"
    target.execute(f"DELETE FROM {table}")
    with source.cursor(table) as rows:
        rows.itersize = BATCH
        rows.execute(f"SELECT {values} FROM {table}")
        target.executemany(insert, rows)
