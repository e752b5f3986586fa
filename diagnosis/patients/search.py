"""Finding patients by their code, their name or the code of one of their slides."""

import re
import unicodedata
from collections import defaultdict
from functools import cache

from django.db.models import Exists, OuterRef, Q, QuerySet

from diagnosis import codes
from diagnosis.models import PatientIdentity, Slide
from labsite.models import Site, User

MAX_LENGTH = 200
ACCENTED_LATIN = [*range(0xC0, 0x250), *range(0x1E00, 0x1F00)]
APOSTROPHES = "'’ʼ"
COMBINING_ACCENTS = "[\u0300-\u036f]"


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
    if "\0" in key:
        return found.none()
    named = Q(*(Q(name__regex=_pattern(word)) for word in text.split()))
    with_slide = Slide.objects.filter(site=site, code_key=key).values("patient")
    return found.filter(Q(code_key__contains=key) | named | Q(patient__in=with_slide))


def _pattern(word: str) -> str:
    """Ignores case and accents, which the databases' own matching does only in part."""
    letters = re.sub(COMBINING_ACCENTS, "", unicodedata.normalize("NFC", word))
    return f"{COMBINING_ACCENTS}*".join(_any_form_of(letter) for letter in letters)


def _any_form_of(letter: str) -> str:
    if letter in APOSTROPHES:
        return f"[{APOSTROPHES}]"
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
