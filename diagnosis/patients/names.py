"""Whether two written names can be one person's."""

import re
from dataclasses import dataclass
from typing import Self

from rapidfuzz import fuzz

from diagnosis.models import name_search

# Out of 100. "Aisa" and "Aissa" are one word, but "Awa" and "Ama" are not.
LEAST_SIMILARITY = 75
# For "Abdul Rahman" against "Abdulrahman", where a short word more or less changes little.
LEAST_SIMILARITY_JOINED = 90


def _meanings(**spellings: str) -> dict[str, str]:
    return {word: meaning for meaning, words in spellings.items() for word in words.split()}


# Each title, and the sex that it implies.
TITLES = _meanings(
    male="mr mister monsieur pak bapak bwana mzee shri sri alhaji alhaj hadj haji sheikh ato senor",
    female="mrs ms miss madam madame mme mlle ibu bu ny bibi bi smt hajia hadja hajja sra senora",
    either="dr doctor docteur prof rev pastor hon",
)
# Newborns and relatives are often registered under another person's name, with one of these.
RELATIONS = _meanings(
    baby="baby bebe bb newborn neonate infant enfant child mtoto bayi nne rn son daughter fils "
    "fille boy girl garcon",
    twin="twin twins jumeau jumelle pacha gemelo gemela triplet triple",
    parent="mother mere maman mama father pere papa baba",
    spouse="wife husband",
    junior="jr jnr junior",
    senior="sr snr senior",
)
SEX_OF_RELATION = _meanings(
    male="son fils boy garcon father pere papa baba husband",
    female="daughter fille girl mother mere maman mama wife",
)
NUMBERS = {
    word: str(number)
    for number, words in enumerate(
        ("i one first premier un", "ii two second deuxieme deux", "iii three third trois", "iv"), 1
    )
    for word in words.split()
}
ABBREVIATED = {
    r"\b[bc]/o\b|\bnouveau[ -]n[eé]e?\b": "baby",
    r"\bs/o\b": "son",
    r"\bd/o\b": "daughter",
    r"\bw/o\b": "wife",
}
LINKS = {"of", "de", "du", "wa"}


@dataclass(frozen=True)
class Name:
    """A written name, taken apart. Only its `words` may be misspelt."""

    words: list[str]
    sexes: set[str]
    relations: set[str]
    # Those of twins: digits, or a letter.
    numbers: set[str]

    @classmethod
    def parse(cls, text: str) -> Self:
        for pattern, meaning in ABBREVIATED.items():
            text = re.sub(pattern, meaning, text, flags=re.IGNORECASE)
        # The "T" of "T1" and the "nd" of "2nd" add nothing to the number.
        text = re.sub(r"(?:\b[tj])?(\d+)(?:(?:st|nd|rd|th|er|e)\b)?", r" \1 ", text, flags=re.I)
        written = name_search.words(text)
        relations = {RELATIONS[word] for word in written if word in RELATIONS}
        # In "Baby of Mrs Akello", the title is not the patient's.
        implied = SEX_OF_RELATION if relations - {"junior", "senior"} else TITLES
        sexes = {implied[word] for word in written if word in implied} - {"either"}
        words, numbers = [], set()
        for word in written:
            if word in NUMBERS or word.isdecimal() or (relations and len(word) == 1):
                numbers.add(NUMBERS.get(word, word))
            elif not (word in RELATIONS or word in TITLES or (relations and word in LINKS)):
                words.append(word)
        return cls(words or written, sexes, relations, numbers)


def is_same(one: str, other: str) -> bool:
    """True despite word order, accents, spacing, a title, small misspellings and a middle name."""
    a, b = Name.parse(one), Name.parse(other)
    if (a.relations, a.numbers) != (b.relations, b.numbers):
        return False
    if a.sexes and b.sexes and a.sexes != b.sexes:
        return False
    spare = _spare_words(a.words, b.words)
    # One more word in front is no middle name. It may be "baby" in a language that is not listed.
    is_prefixed = 0 in (_spare_words(a.words, b.words[1:]), _spare_words(b.words, a.words[1:]))
    return spare == 0 or (spare == 1 and min(len(a.words), len(b.words)) > 1 and not is_prefixed)


def may_be_same(a: Name, b: Name) -> bool:
    """Looser than `is_same`: worth asking about. A mother and her baby, or twins, are not."""
    is_newborn = [bool(name.relations & {"baby", "twin"}) for name in (a, b)]
    if is_newborn[0] != is_newborn[1] or (a.numbers and b.numbers and a.numbers != b.numbers):
        return False
    fewer, more = sorted([a.words, b.words], key=len)
    if len(fewer) == 1 and len(more) > 1:
        # The first word may be a title that is not listed here.
        return 0 in (_spare_words(fewer, more), _spare_words(fewer, more[1:]))
    return _spare_words(fewer, more) is not None


def _spare_words(one: list[str], other: list[str]) -> int | None:
    """How many words the longer name has besides the shorter's. None if it lacks one of those."""
    if "".join(one) == "".join(other):
        return 0
    fewer, more = sorted([_joined(one, other), _joined(other, one)], key=len)
    for word in fewer:
        best = max(more, key=lambda each: fuzz.ratio(word, each))
        if fuzz.ratio(word, best) < LEAST_SIMILARITY:
            return None
        more.remove(best)
    return len(more) if fewer else None


def _joined(words: list[str], others: list[str]) -> list[str]:
    """Join each two neighbours that the other name writes as one word."""
    whole = [other for other in others if other not in words]
    found: list[str] = []
    for word in words:
        both = found[-1] + word if found else ""
        if any(fuzz.ratio(both, other) >= LEAST_SIMILARITY_JOINED for other in whole):
            found[-1] = both
        else:
            found.append(word)
    return found
