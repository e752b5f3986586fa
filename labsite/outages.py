"""Telling trouble with the database, the disk or the bucket from trouble with one job."""

import errno

from django.db import InterfaceError, OperationalError


def is_outage(error: BaseException | None) -> bool:
    """Whether the same work may succeed later. A file that is gone or unreadable will stay so."""
    if isinstance(error, OSError):
        return not isinstance(error, FileNotFoundError) and error.errno != errno.EIO
    if isinstance(error, OperationalError | InterfaceError):
        return True
    return error is not None and is_outage(error.__cause__)
