"""The PDF's fonts, and what becomes of a character that none of them has."""

import unicodedata
from contextlib import suppress
from functools import cache
from pathlib import Path

import typst
import uharfbuzz

FOLDER = Path(__file__).parent / "fonts"
# Joiners, direction marks and variation selectors: spelling needs them, and they have no shape.
SHAPELESS = {*"\u00ad\u200b\u200c\u200d\u200e\u200f", *map(chr, range(0xFE00, 0xFE10))}


@cache
def available() -> typst.Fonts:
    """The shipped fonts, and the system's for any further script."""
    return typst.Fonts(include_embedded_fonts=False, font_paths=[str(FOLDER)])


def families() -> list[str]:
    """The shipped families, in the order in which to try them."""
    return sorted({font.family for font in available().fonts() if _is_shipped(font)})


def unprintable(text: str) -> set[str]:
    return {character for character in _tidy(text) if not _can_print(character)}


def printable(text: str) -> str:
    """Users' text on one line. What cannot be drawn is given by its number, never left out."""
    text = "".join(c if _can_print(c) else f"[U+{ord(c):04X}]" for c in _tidy(text))
    if any(unicodedata.bidirectional(character) in ("R", "AL") for character in text):
        return f"\u2068{text}\u2069"  # Isolated, so that it cannot reorder what stands beside it.
    return text


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _can_print(character: str) -> bool:
    if character in SHAPELESS:
        return True
    # Controls could reverse a name, and a private character looks different in each font.
    if unicodedata.category(character) in ("Cc", "Cf", "Co", "Cs"):
        return False
    return ord(character) in _covered(shipped=True) or ord(character) in _covered(shipped=False)


def _is_shipped(font: typst.FontInfo) -> bool:
    return Path(font.path or "").parent == FOLDER


@cache
def _covered(*, shipped: bool) -> set[int]:
    """In two parts, because reading all the system's fonts takes seconds and is seldom needed."""
    found: set[int] = set()
    for each in available().fonts():
        if _is_shipped(each) == shipped:
            # A damaged font has no characters, and one that cannot be read stops no printing.
            with suppress(OSError):
                found.update(
                    uharfbuzz.Face(Path(each.path or "").read_bytes(), each.index).unicodes
                )
    return found
