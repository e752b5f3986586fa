"""Patient and slide codes, as people type them."""

import hashlib
import unicodedata

from django.utils.translation import gettext as _

from diagnosis.exceptions import Refused

MAX_LENGTH = 64
# Case folding can turn one character into three.
MAX_KEY_LENGTH = 3 * MAX_LENGTH


def clean(code: str) -> str:
    """The code as it is stored and shown."""
    code = unicodedata.normalize("NFC", code).strip()
    if not code:
        raise Refused("invalid_code", _("A code cannot be empty."))
    if len(code) > MAX_LENGTH:
        raise Refused(
            "invalid_code", _("A code has at most %(limit)d characters.") % {"limit": MAX_LENGTH}
        )
    if not code.isprintable():
        raise Refused("invalid_code", _("A code cannot hold line breaks or invisible characters."))
    return code


def key(code: str) -> str:
    """Equal for codes that differ only in case or surrounding spaces."""
    return unicodedata.normalize("NFC", code.strip().casefold())


def split_for(site_code: str, patient_code: str) -> str:
    """Train, validation or test, for 70, 15 and 15 patients in a hundred."""
    digest = hashlib.sha256(f"{site_code}\n{key(patient_code)}".encode()).digest()
    bucket = int.from_bytes(digest[:8]) % 100
    if bucket < 70:
        return "train"
    return "validation" if bucket < 85 else "test"
