"""Limits the memory that a process's threads spend on photos at one time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class MemoryBudget:
    """A semaphore that counts bytes. Callers are served in turn, so a large one is not starved."""

    def __init__(self, total: int) -> None:
        self.total = self._free = total
        self._turn = threading.Lock()
        self._released = threading.Condition()

    @contextmanager
    def hold(self, size: int) -> Iterator[None]:
        """Wait until `size` bytes are free, and keep them for the block. Do not nest this."""
        size = min(size, self.total)
        with self._turn, self._released:
            self._released.wait_for(lambda: self._free >= size)
            self._free -= size
        try:
            yield
        finally:
            with self._released:
                self._free += size
                self._released.notify()
