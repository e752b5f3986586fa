"""Finding the registered patients whom a newly typed patient may be."""

from datetime import date
from difflib import SequenceMatcher

from django.utils import timezone

from diagnosis.models import PatientIdentity, name_search
from diagnosis.patients import search
from labsite.models import Site, User

# "Aisa" and "Aissa" are one word, but "Awa" and "Ama" are not.
LEAST_WORD_SIMILARITY = 0.75
MOST_LETTERS_APART = 4
# Stated ages wander between visits: by this many years, or by this share of the age.
AGE_SLACK_YEARS, AGE_SLACK_SHARE = 2, 0.2
MOST_COMPARED = 3000
MOST_SHOWN = 5


def likely(
    site: Site, user: User, name: str, sex: str = "", born_on: date | None = None
) -> list[PatientIdentity]:
    """Patients with much the same name, and no sex or age that rules them out. Newest first."""
    words = name_search.words(name)
    if not words:
        return []
    shares_a_word = "|".join(name_search.pattern(word) for word in words)
    names = PatientIdentity.objects.filter(site=site, name__regex=shares_a_word).order_by(
        "-patient"
    )
    alike = [
        pk
        for pk, other in names.values_list("patient", "name")[:MOST_COMPARED]
        if _same_words(words, name_search.words(other))
    ]
    found = search.find(site, user).filter(patient__in=alike)
    return [each for each in found if could_be(each, sex, born_on)][:MOST_SHOWN]


def same_name(one: str, other: str) -> bool:
    """True despite word order, accents, small misspellings and a further middle name."""
    return _same_words(name_search.words(one), name_search.words(other))


def _same_words(one: list[str], other: list[str]) -> bool:
    fewer, more = sorted([list(one), list(other)], key=len)
    if len(fewer) < min(2, len(more)):
        return False
    for word in fewer:
        best = max(more, key=lambda each: _similarity(word, each))
        if _similarity(word, best) < LEAST_WORD_SIMILARITY:
            return False
        more.remove(best)
    return True


def could_be(identity: PatientIdentity, sex: str, born_on: date | None) -> bool:
    """False if the sex or the age on record rules the patient out."""
    if sex and identity.sex and sex != identity.sex:
        return False
    if born_on is None or identity.born_on is None:
        return True
    years_apart = abs((born_on - identity.born_on).days) / 365
    age = (timezone.localdate() - born_on).days / 365
    return years_apart <= max(AGE_SLACK_YEARS, AGE_SLACK_SHARE * age)


def _similarity(one: str, other: str) -> float:
    if len(set(one) ^ set(other)) > MOST_LETTERS_APART:
        return 0  # Most words end here, which spares the slow comparison.
    return SequenceMatcher(None, one, other).ratio()
