"""Every row of a database, written so that either SQLite or PostgreSQL can take it back.

Tables are read and filled as they were at the database's own migrations. So data from an older
release is loaded into that release's tables, and then upgraded by the real migrations.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from django.apps.registry import Apps
from django.core.management import CommandError
from django.db import connection, connections, models, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models.functions import Cast
from pydantic import BaseModel

from labsite.db import startup_checks
from labsite.db.startup_checks import Migration
from worker.backups import lines
from worker.backups.encryption import Key

BATCH = 200


class Contents(BaseModel):
    migrations: list[Migration]
    rows: dict[str, int]
    # The last id given out in each table. That of a deleted row must never be given again.
    last_ids: dict[str, int]


class Source:
    """A database at whichever migrations it has."""

    def __init__(self, alias: str = "default") -> None:
        self.alias, self.connection = alias, connections[alias]
        loader = MigrationLoader(self.connection)
        self.migrations = sorted(loader.applied_migrations)
        startup_checks.refuse_newer(self.migrations, loader)
        self.apps = _apps_at(*self.migrations)

    def rows(self, model: type[models.Model]) -> models.QuerySet[Any]:
        return model._base_manager.using(self.alias).order_by("pk")

    def origin(self) -> str:
        """An id for this installation that survives a restore. Empty with no site."""
        if not any(app == "labsite" for app, _ in self.migrations):
            return ""
        first = self.rows(self.apps.get_model("labsite.Site")).first()
        return first.created_at.isoformat() if first else ""

    def dump(self, folder: Path, key: Key | None = None) -> Contents:
        counts, last_ids = {}, {}
        for model in _models(self.apps):
            table = model._meta.db_table
            # JSON passes as text: it is faster, and keeps JSON's null apart from SQL's.
            columns = [
                Cast(c.name, models.TextField()) if isinstance(c, models.JSONField) else c.attname
                for c in _columns(model)
            ]
            rows = self.rows(model).values_list(*columns).iterator(BATCH)
            counts[table] = lines.write(part(folder, table), rows, key)
            if model._meta.auto_field and (last := self._last_id(model)):
                last_ids[table] = last
        return Contents(migrations=self.migrations, rows=counts, last_ids=last_ids)

    def _last_id(self, model: type[models.Model]) -> int | None:
        table = model._meta.db_table
        with self.connection.cursor() as cursor:
            if self.connection.vendor == "sqlite":
                cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
            else:
                cursor.execute(
                    "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))",
                    [table, model._meta.pk.column],
                )
            last: int | None = cursor.fetchone()[0]
            return last


@contextmanager
def frozen(alias: str = "default") -> Iterator[Source]:
    """The database as it is at one moment, while others go on writing to it."""
    database: Any = connections[alias]
    database.ensure_connection()
    usual = getattr(database, "transaction_mode", None)
    database.transaction_mode = "DEFERRED"  # SQLite's usual IMMEDIATE would stop every writer.
    try:
        with transaction.atomic(alias):
            if database.vendor == "postgresql":
                with database.cursor() as cursor:
                    cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield Source(alias)
    finally:
        database.transaction_mode = usual


def part(folder: Path, table: str) -> Path:
    return folder / f"{table}.jsonl.gz"


def load(folder: Path, contents: Contents, key: Key | None = None) -> None:
    """Load a dump into a database that has no tables. All rows arrive, or none."""
    executor = MigrationExecutor(connection)
    executor.migrate(_latest(contents.migrations, executor.loader))
    found = _models(_apps_at(*contents.migrations))
    with connection.constraint_checks_disabled(), transaction.atomic():
        for model in found:
            _fill(model, folder, contents, key)
        connection.check_constraints()
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")


def drop_all() -> None:
    """Drop the tables that any release made in PostgreSQL, and nothing else."""
    apps = {*MigrationLoader(None).migrated_apps, "django"}
    with connection.cursor() as cursor:
        if "django_migrations" in (present := connection.introspection.table_names()):
            cursor.execute("SELECT DISTINCT app FROM django_migrations")
            apps.update(app for (app,) in cursor.fetchall())
        own = [name for name in present if name.startswith(tuple(f"{app}_" for app in apps))]
        if own:
            cursor.execute(f"DROP TABLE {', '.join(map(connection.ops.quote_name, own))} CASCADE")


def _fill(model: type[models.Model], folder: Path, contents: Contents, key: Key | None) -> None:
    """Insert one table's rows in plain SQL, since the ORM would set some times to now."""
    table, columns, quote = model._meta.db_table, _columns(model), connection.ops.quote_name
    insert = f"INSERT INTO {quote(table)} ({', '.join(quote(str(c.column)) for c in columns)})"
    marks = f"({', '.join(['%s'] * len(columns))})"
    database = connections["default"]  # Not its proxy, which is slow in this loop.
    rows = (
        [
            value
            if isinstance(column, models.JSONField)
            else column.get_db_prep_save(column.to_python(value), database)
            for column, value in zip(columns, row, strict=True)
        ]
        for row in lines.read(part(folder, table), key)
    )
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {quote(table)}")  # A migration may have made rows.
        while batch := list(islice(rows, BATCH)):
            cursor.execute(f"{insert} VALUES {', '.join([marks] * len(batch))}", [*chain(*batch)])
        if (last := contents.last_ids.get(table)) and connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last])
        elif last:
            setval = "SELECT setval(pg_get_serial_sequence(%s, %s), %s)"
            cursor.execute(setval, [table, model._meta.pk.column, last])
    if (count := model._base_manager.count()) != contents.rows[table]:
        raise CommandError(f"Table {table} got {count} of its {contents.rows[table]} rows.")


def _latest(migrations: Sequence[Migration], loader: MigrationLoader) -> list[Migration]:
    """The last migration of each app. An earlier one as a target would undo the later ones."""
    nodes = {key: loader.graph.node_map[key] for key in migrations if key in loader.graph.nodes}
    return [
        key
        for key, node in nodes.items()
        if not any(child.key in nodes and child.key[0] == key[0] for child in node.children)
    ]


@cache
def _apps_at(*migrations: Migration) -> Apps:
    loader = MigrationLoader(None)
    return loader.project_state(_latest(migrations, loader)).apps


def _models(apps: Apps) -> list[type[models.Model]]:
    found = apps.get_models(include_auto_created=True)
    stored = (model for model in found if model._meta.managed and not model._meta.proxy)
    return sorted(stored, key=lambda model: model._meta.db_table)


def _columns(model: type[models.Model]) -> list[models.Field[Any, Any]]:
    """The stored columns, sorted by name because squashing migrations changes their order."""
    stored = (c for c in model._meta.local_concrete_fields if not c.generated)
    return sorted(stored, key=lambda column: str(column.column))
