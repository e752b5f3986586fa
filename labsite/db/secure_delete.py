"""Removing what deleted rows leave behind in SQLite's files."""

from django.db import connection

# Rewriting a larger database keeps every writer waiting, so it is left for a quiet moment.
LARGEST_REWRITTEN = 256 * 2**20
WAIT_MILLISECONDS = 2000


def wipe_deleted_rows(*, is_quiet: bool) -> bool:
    """Wipe deleted rows from SQLite's files. False if that has to wait.

    `secure_delete` zeroes a row as it goes, but not its earlier copies in the write-ahead log,
    nor one left in a page's spare room when the page was split.
    """
    if connection.vendor != "sqlite":
        return True
    if connection.in_atomic_block or not _empty_log():
        return False
    if not is_quiet and _pragma("page_count") * _pragma("page_size") > LARGEST_REWRITTEN:
        return False
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
    return _empty_log()


def _empty_log() -> bool:
    """Truncate the write-ahead log. It waits only briefly, because every writer waits with it."""
    usual = _pragma("busy_timeout")
    _pragma(f"busy_timeout = {WAIT_MILLISECONDS}")
    try:
        return _pragma("wal_checkpoint(TRUNCATE)") == 0
    finally:
        _pragma(f"busy_timeout = {usual}")


def _pragma(text: str) -> int:
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA {text}")
        return int(cursor.fetchone()[0])
