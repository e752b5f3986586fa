"""Log lines that hold no patient data."""

import copy
import logging
import traceback
from typing import Any

from django.conf import settings
from django.db import OperationalError
from django.http import HttpRequest

# These tell of a full disk, a locked database or a broken install, and quote no record.
ABOUT_THE_MACHINE = (ImportError, MemoryError, OperationalError, OSError)


class RedactingFormatter(logging.Formatter):
    """Logs an exception's type and stack without its text, which could quote a patient.

    An exception's text can quote a row or a form, and a path can hold a one-time link.
    SMEARLAB_DEBUG brings both back.
    """

    def __init__(self) -> None:
        super().__init__("{asctime} {levelname} {name}: {message}", style="{")

    def format(self, record: logging.LogRecord) -> str:
        if settings.DEBUG:
            return super().format(record)
        record = copy.copy(record)
        record.exc_text = None  # Another handler may have cached the full text.
        request = getattr(record, "request", None)
        if isinstance(request, HttpRequest) and request.resolver_match:
            record.msg = record.getMessage().replace(request.path, request.resolver_match.route)
            record.args = None
        elif record.name == "celery.app.trace" and record.exc_info:
            record.msg = "Task %(name)s failed"  # Celery's own line quotes the exception.
        return super().format(record)

    def formatException(self, ei: Any) -> str:
        if settings.DEBUG:
            return super().formatException(ei)
        kind, error, trace = ei
        text = f": {error}" if isinstance(error, ABOUT_THE_MACHINE) else ""
        return "".join(traceback.format_tb(trace)) + getattr(kind, "__name__", "") + text
