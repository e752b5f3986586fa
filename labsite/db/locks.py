"""Locks between all the processes of an installation, on whichever machines they run."""

import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, Error, connection, connections

from labsite import home

# A machine that loses power never closes its connection. This frees its locks within a minute.
NOTICE_A_DEAD_HOLDER = (
    "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"
)


def hold(name: str, *, wait: bool = True) -> AbstractContextManager[None]:
    """Hold a lock, freed if the holder dies. Without `wait`, raise BlockingIOError if taken."""
    if connection.vendor == "postgresql":
        return _in_postgresql(name, wait)
    return home.lock(settings.SMEARLAB_HOME, name, wait=wait)


@contextmanager
def _in_postgresql(name: str, wait: bool) -> Iterator[None]:
    """Hold an advisory lock on a separate connection, since Django may close the usual one."""
    key = zlib.crc32(f"smearlab {name}".encode())
    with closing(connections.create_connection(DEFAULT_DB_ALIAS)) as own:
        with own.cursor() as cursor:
            cursor.execute(NOTICE_A_DEAD_HOLDER)
            cursor.execute(f"SELECT pg_{'' if wait else 'try_'}advisory_lock(%s)", [key])
            if cursor.fetchone()[0] is False:
                raise BlockingIOError(f"Another process holds the lock {name}.")
        try:
            yield
        finally:
            # Closing frees it too, but only some time after `close` has returned.
            with suppress(Error), own.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [key])
