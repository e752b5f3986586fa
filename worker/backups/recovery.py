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

FOLDER = "recovery"
# A key that a restore replaced is kept as KEY-NUMBER.
KEY, CONFIRMED = f"{FOLDER}/key", f"{FOLDER}/confirmed"


def own_key() -> Key:
    """The key for new backups. The first call makes it."""
    with locks.hold("recovery-key"):
        if not (key := _stored()):
            key = Key.new()
            storage.put(KEY, key.text.encode())
        return key


def is_confirmed() -> bool:
    return (key := _stored()) is not None and _is_on_paper(key)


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
    if not _known(key.number):  # Then it was just typed in from its sheet.
        storage.put(f"{CONFIRMED}-{key.number}", b"")
    if (former := _stored()) != key:
        if former:  # The backups that were made with it may have no other way to be opened.
            storage.put(f"{KEY}-{former.number}", former.text.encode())
        storage.put(KEY, key.text.encode())


def former_keys_without_sheet() -> list[Key]:
    keys = [_stored(name) for name in storage.names(FOLDER) if name.startswith(f"{KEY}-")]
    return [key for key in keys if key and key != _stored() and not _is_on_paper(key)]


def key_numbered(number: str) -> Key:
    """Find a backup's key in this installation, or else ask for it."""
    return _known(number) or _ask_for(number)


def _known(number: str) -> Key | None:
    keys = (_stored(), _stored(f"{KEY}-{number}"))
    return next((key for key in keys if key and key.number == number), None)


def _is_on_paper(key: Key) -> bool:
    return default_storage.exists(f"{CONFIRMED}-{key.number}")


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


def _stored(name: str = KEY) -> Key | None:
    try:
        return Key.typed(storage.read(name).decode("ascii", "replace"))
    except FileNotFoundError:
        return None
