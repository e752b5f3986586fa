"""Taking an erased patient's name and codes out of text that belongs to another patient."""

import re
from collections.abc import Collection

from diagnosis.models import name_search

MARK = "[…]"
# A shorter number or an initial tells nobody who it was, and may well be a dose or a day.
SHORTEST_NUMBER = 3


def redact(text: str, names: Collection[str], codes: Collection[str], own: Collection[str]) -> str:
    """Replace each name, each word of one and each code, whatever their case and accents.

    `own` has the name and codes of the patient whose text this is. A surname that both share stays,
    except within the erased patient's whole name.
    """
    kept = {tuple(name_search.words(each)) for each in own}
    kept |= {(word,) for each in kept for word in each}
    whole = {tuple(name_search.words(each)) for each in (*names, *codes)}
    whole |= {tuple(reversed(name_search.words(name))) for name in names}
    single = {(word,) for name in names for word in name_search.words(name)}
    for words in sorted((whole | single) - kept, key=len, reverse=True):
        if _tells(words):
            pattern = r"[\W_]*".join(map(name_search.pattern, words))
            marks = f"[{name_search.COMBINING_ACCENTS}]*"
            text = re.sub(rf"(?<!\w){pattern}{marks}(?!\w)", MARK, text)
    return text


def _tells(words: tuple[str, ...]) -> bool:
    joined = "".join(words)
    return len(joined) >= (SHORTEST_NUMBER if joined.isdecimal() else 2)
