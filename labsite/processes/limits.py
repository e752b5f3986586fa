"""Limits that a process sets on itself, on Linux and on Windows."""

import faulthandler
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

STANDARD_ERROR = 2


def lower_priority() -> None:
    """Run only when nothing else wants the processor. Threads that start later inherit this."""
    if sys.platform == "win32":
        psutil.Process().nice(psutil.IDLE_PRIORITY_CLASS)
    else:
        psutil.Process().nice(19)


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """End the process if the block takes longer, even in native code, and log where it was."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=STANDARD_ERROR)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
