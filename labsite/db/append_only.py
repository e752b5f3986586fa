"""Tables whose rows can be added but never changed or removed, whichever code asks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.apps import apps
from django.db import connection, connections, models, transaction


class AppendOnly(models.Model):
    """The database refuses UPDATE and DELETE on this model's table, with an IntegrityError."""

    class Meta:
        abstract = True


def guarded_tables() -> list[str]:
    return [model._meta.db_table for model in apps.get_models() if issubclass(model, AppendOnly)]


def guard_tables(using: str, **kwargs: Any) -> None:
    """Install the triggers after every `migrate`: SQLite loses them when a table is altered."""
    database = connections[using]
    statements = {"sqlite": _sqlite, "postgresql": _postgresql}[database.vendor]
    present = database.introspection.table_names()
    with database.cursor() as cursor:
        for table in guarded_tables():
            if table in present:
                for statement in statements(table):
                    cursor.execute(statement)


@contextmanager
def lifted_to_erase(model: type[AppendOnly]) -> Iterator[None]:
    """Allow UPDATE on one table, in this transaction alone. Only for erasing a patient."""
    table = model._meta.db_table
    if connection.vendor == "sqlite":
        lift, put_back = f"DROP TRIGGER IF EXISTS {table}_no_update", _sqlite(table)[0]
    else:
        lift, put_back = (f"SET LOCAL smearlab.erasing = '{name}'" for name in (table, ""))
    # An error rolls the lifting back with the rest.
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(lift)
        yield
        cursor.execute(put_back)


def _sqlite(table: str) -> list[str]:
    return [
        f"CREATE TRIGGER IF NOT EXISTS {table}_no_{verb} BEFORE {verb} ON {table} "
        f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
        for verb in ("update", "delete")
    ]


def _postgresql(table: str) -> list[str]:
    return [
        "CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        "IF TG_OP = 'UPDATE' AND current_setting('smearlab.erasing', true) = TG_TABLE_NAME "
        "THEN RETURN NEW; END IF; "
        "RAISE integrity_constraint_violation USING MESSAGE = TG_TABLE_NAME || ' is append-only'; "
        "END $$",
        f"CREATE OR REPLACE TRIGGER {table}_no_change BEFORE UPDATE OR DELETE ON {table} "
        "FOR EACH ROW EXECUTE FUNCTION refuse_change()",
    ]
