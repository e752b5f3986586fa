"""How PostgreSQL plans Smearlab's queries, where its admin has not said otherwise."""

from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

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
