"""Finding patients by their code, their name or the code of one of their slides."""

import re
import unicodedata
from collections import defaultdict
from functools import cache

from django.db.models import Exists, OuterRef, Q, QuerySet

from diagnosis import codes
from diagnosis.models import PatientIdentity, Slide
from diagnosis.models.slides import MAX_SEARCH_LENGTH, cross_checking
from labsite.models import Site, User

ACCENTED_LATIN = [*range(0xC0, 0x250), *range(0x1E00, 0x1F00)]
APOSTROPHES = "'’‘ʼ`´"
COMBINING_ACCENTS = "\u0300-\u036f"
# What a name may have between two letters without being another name.
BETWEEN_LETTERS = f"[{COMBINING_ACCENTS}{APOSTROPHES}-]*"


def find(site: Site, user: User, text: str = "") -> QuerySet[PatientIdentity]:
    """The site's patients, the newest first. Those of an imported training set are left out."""
    slides = Slide.objects.filter(site=site, patient=OuterRef("patient"))
    imported = Q(state=Slide.State.IMPORTED)
    found = (
        PatientIdentity.objects.restrict(user)
        .filter(~Exists(slides.filter(imported)) | Exists(slides.exclude(imported)), site=site)
        .order_by("-patient_id")
    )
    key = codes.key(text)
    if not key:
        return found
    if "\0" in key or len(text) > MAX_SEARCH_LENGTH:
        return found.none()
    with_slide = Slide.objects.filter(~cross_checking(user), site=site, code_key=key)
    matches = Q(code_key__contains=key) | Q(patient__in=with_slide.values("patient"))
    return found.filter(matches | Q(*(Q(name__regex=pattern(word)) for word in words(text))))


def words(text: str) -> list[str]:
    """The words of a name, without punctuation, and with Latin letters in plain lower case."""
    text = re.sub(f"[{COMBINING_ACCENTS}{APOSTROPHES}]", "", unicodedata.normalize("NFC", text))
    spaced = (" " if unicodedata.category(c)[0] in "PSZ" else _base(c) for c in text)
    return "".join(spaced).split()


def pattern(word: str) -> str:
    """A regex that ignores case and accents, which the databases' own matching does in part."""
    return BETWEEN_LETTERS.join(_any_form_of(letter) for letter in word)


def _any_form_of(letter: str) -> str:
    if not letter.isalpha():
        return re.escape(letter)
    base = _base(letter)
    forms = {letter, letter.lower(), letter.upper(), base, base.upper(), *_accented().get(base, ())}
    return f"[{''.join(sorted(form for form in forms if len(form) == 1))}]"


def _base(letter: str) -> str:
    is_latin = unicodedata.name(letter, "").startswith("LATIN")
    return (unicodedata.normalize("NFD", letter)[0] if is_latin else letter).lower()


@cache
def _accented() -> dict[str, list[str]]:
    forms = defaultdict(list)
    for letter in map(chr, ACCENTED_LATIN):
        forms[_base(letter)].append(letter)
    return dict(forms)
