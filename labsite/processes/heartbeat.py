"""A heartbeat thread for long jobs, so that a slow worker is not taken for a dead one."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta

from django.db import Error as DatabaseError
from django.db import connection


@contextmanager
def heartbeat(every: timedelta, show_life: Callable[[], object]) -> Iterator[None]:
    """Call `show_life` from a thread, on a connection of its own, until the block ends."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(every.total_seconds()):
            with suppress(DatabaseError), closing(connection):
                show_life()

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
