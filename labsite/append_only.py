"""Tables whose rows can be added but never changed or removed, whichever code asks."""

from typing import Any

from django.apps import apps
from django.db import connections, models


class AppendOnly(models.Model):
    """The database refuses UPDATE and DELETE on this model's table, with an IntegrityError."""

    class Meta:
        abstract = True


def guarded_tables() -> list[str]:
    return [model._meta.db_table for model in apps.get_models() if issubclass(model, AppendOnly)]


def guard_tables(using: str, **kwargs: Any) -> None:
    """Install the triggers after every `migrate`: SQLite loses them when a table is altered."""
    connection = connections[using]
    statements = {"sqlite": _sqlite, "postgresql": _postgresql}[connection.vendor]
    present = connection.introspection.table_names()
    with connection.cursor() as cursor:
        for table in guarded_tables():
            if table in present:
                for statement in statements(table):
                    cursor.execute(statement)


def _sqlite(table: str) -> list[str]:
    return [
        f"CREATE TRIGGER IF NOT EXISTS {table}_no_{verb} BEFORE {verb} ON {table} "
        f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
        for verb in ("update", "delete")
    ]


def _postgresql(table: str) -> list[str]:
    return [
        "CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        "RAISE integrity_constraint_violation USING MESSAGE = TG_TABLE_NAME || ' is append-only'; "
        "END $$",
        f"CREATE OR REPLACE TRIGGER {table}_no_change BEFORE UPDATE OR DELETE ON {table} "
        "FOR EACH ROW EXECUTE FUNCTION refuse_change()",
    ]
