"""Encrypting a backup's files, each as one Cobblestone-128 message (C2SP's chunked encryption).

Without a key, each function passes its data through unchanged.
"""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

from cryptography.cobblestone import Cobblestone128Decryptor, Cobblestone128Encryptor

CONTEXT = b"Smearlab backup"
HEADER_BYTES, CHUNK_BYTES, TAG_BYTES = 56, 16384, 16
# Base 32 has none of these digits, so they can only be misread letters.
MISREAD = str.maketrans("018", "OIB")


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    @classmethod
    def new(cls) -> Self:
        return cls(Cobblestone128Encryptor.generate_key())

    @classmethod
    def typed(cls, text: str) -> Self | None:
        """Read a key in any case and with any spacing. None if it cannot be one."""
        letters = re.sub(r"[\W_]", "", text).upper().translate(MISREAD)
        if not re.fullmatch("[A-Z2-7]{26}", letters):
            return None
        return cls(base64.b32decode(letters + "======"))

    @property
    def text(self) -> str:
        return "-".join(re.findall(".{1,4}", base64.b32encode(self.secret).decode().rstrip("=")))

    @property
    def number(self) -> str:
        """Tells one key's sheet from another's. It is no secret."""
        return hashlib.sha256(CONTEXT + self.secret).hexdigest()[:8].upper()


def encrypt(pieces: Iterable[bytes], key: Key | None) -> Iterator[bytes]:
    return _through(Cobblestone128Encryptor(key.secret, CONTEXT), pieces) if key else iter(pieces)


def decrypt(pieces: Iterable[bytes], key: Key | None) -> Iterator[bytes]:
    """Raises InvalidTag for data that was altered or cut short."""
    return _through(Cobblestone128Decryptor(key.secret, CONTEXT), pieces) if key else iter(pieces)


def encrypted_size(size: int) -> int:
    return HEADER_BYTES + size + TAG_BYTES * (size // CHUNK_BYTES + 1)


def _through(
    cipher: Cobblestone128Encryptor | Cobblestone128Decryptor, pieces: Iterable[bytes]
) -> Iterator[bytes]:
    yield from map(cipher.update, pieces)
    yield cipher.finalize()
