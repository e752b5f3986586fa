"""Patient and slide codes, as people type them."""

import hashlib
import re
import unicodedata

from django.utils.translation import gettext as _

from diagnosis.exceptions import Refused

MAX_LENGTH = 64
# Case folding can turn one character into three.
MAX_KEY_LENGTH = 3 * MAX_LENGTH
# What the digit keys of a French or Belgian keyboard type, and the key after them.
AZERTY_DIGITS = str.maketrans("&é\"'(-è_çà§!)", "123456789068-")
AZERTY_RUN = re.compile(r"""[&é"'(èçà§!][-_&é"'(èçà§!]|[-_][&é"'(èçà§!]|[&é"(èçà§]$""")
# What a scanner may type before a code: the kind of symbol, and a QR code's character set (ECI).
SCANNER_PREFIX = re.compile(r"^\s*(\]Q\d)?(\\0000\d\d)?")


def clean(code: str) -> str:
    """Return the code as it is stored and shown."""
    code = unicodedata.normalize("NFC", SCANNER_PREFIX.sub("", code)).strip()
    if not code:
        raise Refused("invalid_code", _("A code cannot be empty."))
    if len(code) > MAX_LENGTH:
        raise Refused(
            "invalid_code", _("A code has at most %(limit)d characters.") % {"limit": MAX_LENGTH}
        )
    if not code.isprintable():
        raise Refused("invalid_code", _("A code cannot hold line breaks or invisible characters."))
    return code


def refuse_misscanned(code: str) -> None:
    """Refuse a new code that a scanner set to an English keyboard typed on a French one."""
    if AZERTY_RUN.search(code) and not re.search("[0-9a-z]", code):
        message = _(
            "The code “%(code)s” looks like “%(meant)s” scanned with the wrong keyboard layout. "
            "Set the scanner to the computer’s keyboard (AZERTY), or type the code."
        )
        raise Refused(
            "invalid_code",
            message
            % {"code": code[:MAX_LENGTH], "meant": code[:MAX_LENGTH].translate(AZERTY_DIGITS)},
        )


def key(code: str) -> str:
    """Fold a code, so that two are equal if they differ only in case or surrounding spaces."""
    return unicodedata.normalize("NFC", SCANNER_PREFIX.sub("", code).strip().casefold())


def split_for(site_code: str, patient_code: str) -> str:
    """Choose train, validation or test, for 70, 15 and 15 patients in a hundred."""
    digest = hashlib.sha256(f"{site_code}\n{key(patient_code)}".encode()).digest()
    bucket = int.from_bytes(digest[:8]) % 100
    if bucket < 70:
        return "train"
    return "validation" if bucket < 85 else "test"
