"""The installation's recovery key, and whether somebody has shown that it is on paper.

It is kept beside the photos, where every process finds it, also when the database is damaged.
"""

import os
from contextlib import suppress
from functools import cache

from django.core.files.storage import default_storage
from django.core.management import CommandError

from diagnosis import storage
from labsite.db import locks
from worker.backups.encryption import Key

KEY, CONFIRMED = "recovery/key", "recovery/confirmed"


def own_key() -> Key:
    """The key for new backups. The first call makes it."""
    with locks.hold("recovery-key"):
        if not (key := _stored()):
            key = Key.new()
            storage.put(KEY, key.text.encode())
        return key


def is_confirmed() -> bool:
    return (key := _stored()) is not None and default_storage.exists(f"{CONFIRMED}-{key.number}")


def awaits_sheet() -> bool:
    """Whether there may be backups that nobody could open if this computer were lost."""
    with suppress(OSError):  # A bucket that is down must not take a page with it.
        return _stored() is not None and not is_confirmed()
    return False


def confirm(typed: str) -> bool:
    """Note that the key is on paper, if it was typed back correctly."""
    if is_right := Key.typed(typed) == (key := own_key()):
        storage.put(f"{CONFIRMED}-{key.number}", b"")
    return is_right


def adopt(key: Key) -> None:
    """Go on with a restored backup's key, so that its sheet and its folder stay in use."""
    if key != _stored():  # Then it was just typed in from its sheet.
        storage.put(KEY, key.text.encode())
        storage.put(f"{CONFIRMED}-{key.number}", b"")


def key_numbered(number: str) -> Key:
    """Find a backup's key in this installation, or else ask for it."""
    return key if (key := _stored()) and key.number == number else _ask_for(number)


@cache
def _ask_for(number: str) -> Key:
    try:
        typed = os.environ.get("SMEARLAB_RECOVERY_KEY") or input(
            f"Type the key from recovery sheet {number}: "
        )
    except EOFError:
        raise CommandError(
            f"This backup is encrypted. Give the key from recovery sheet {number} at a terminal, "
            "or in SMEARLAB_RECOVERY_KEY."
        ) from None
    if not (key := Key.typed(typed)) or key.number != number:
        raise CommandError(f"That is not the key of recovery sheet {number}. Check each letter.")
    return key


def _stored() -> Key | None:
    try:
        return Key.typed(storage.read(KEY).decode("ascii", "replace"))
    except FileNotFoundError:
        return None
