"""Matching people's names whatever their case, accents, punctuation and word order."""

import re
import unicodedata
from collections import defaultdict
from functools import cache, lru_cache
from typing import Any

from django.db.backends.signals import connection_created
from django.db.models import CharField, Q
from django.db.models.lookups import Regex
from django.dispatch import receiver

ACCENTED_LATIN = [*range(0xC0, 0x250), *range(0x1E00, 0x1F00)]
APOSTROPHES = "'’‘ʼ`´"
COMBINING_ACCENTS = "\u0300-\u036f"
# What a name may have between two letters without being another name.
BETWEEN_LETTERS = f"{COMBINING_ACCENTS}{APOSTROPHES}-"
# A word this long may be written as two elsewhere. A shorter one would match across any two.
SHORTEST_COMPOUND = 6


@CharField.register_lookup
class HasWord(Regex):
    """Matches the names in which `pattern` finds any of the words that are given."""

    lookup_name = "has_word"

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return Regex(self.lhs, _any_of(self.rhs).pattern).as_sql(compiler, connection)

    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        """SQLite calls Python for each name, and would hand it the whole pattern each time."""
        name, params = self.process_lhs(compiler, connection)
        return f"has_word({name}, %s)", [*params, self.rhs]


@receiver(connection_created)
def _teach_sqlite(connection: Any, **kwargs: Any) -> None:
    def has_word(name: str | None, wanted: str) -> bool:
        return _any_of(wanted).search(name or "") is not None

    if connection.vendor == "sqlite":
        connection.connection.create_function("has_word", 2, has_word, deterministic=True)


@lru_cache(maxsize=64)
def _any_of(wanted: str) -> re.Pattern[str]:
    return re.compile("|".join(map(pattern, wanted.split())))


def matching(text: str, field: str = "name") -> Q:
    """Matches names that contain every word of `text`. A text with no word matches none."""
    found = [Q(**{f"{field}__has_word": word}) for word in sorted(set(words(text)))]
    return Q(*found) if found and "\0" not in text else Q(pk__in=[])


def words(text: str) -> list[str]:
    """The words of a name, without punctuation, and with Latin letters in plain lower case."""
    text = re.sub(f"[{COMBINING_ACCENTS}{APOSTROPHES}]", "", unicodedata.normalize("NFC", text))
    return "".join(map(_plain, text)).split()


def pattern(word: str) -> str:
    """A regex that ignores case and accents, which the databases' own matching does in part."""
    space = " " if len(word) >= SHORTEST_COMPOUND else ""
    return f"[{space}{BETWEEN_LETTERS}]*".join(_any_form_of(letter) for letter in word)


def _any_form_of(letter: str) -> str:
    if not letter.isalpha():
        return re.escape(letter)
    base = _base(letter)
    forms = {letter, letter.lower(), letter.upper(), base, base.upper(), *_accented().get(base, ())}
    return f"[{''.join(sorted(form for form in forms if len(form) == 1))}]"


@lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    return " " if unicodedata.category(character)[0] in "PSZ" else _base(character)


def _base(letter: str) -> str:
    is_latin = unicodedata.name(letter, "").startswith("LATIN")
    return (unicodedata.normalize("NFD", letter)[0] if is_latin else letter).lower()


@cache
def _accented() -> dict[str, list[str]]:
    forms = defaultdict(list)
    for letter in map(chr, ACCENTED_LATIN):
        forms[_base(letter)].append(letter)
    return dict(forms)
