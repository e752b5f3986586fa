"""Telling a newly typed patient from the registered ones."""

from datetime import date

from django.utils import timezone

from diagnosis.models import PatientIdentity
from diagnosis.patients import ages, names, search
from labsite.models import Site, User

# Stated ages wander between visits: by this many years, or by this share of the age.
AGE_SLACK_YEARS, AGE_SLACK_SHARE = 2, 0.2
MOST_COMPARED = 3000
MOST_SHOWN = 5


def likely(
    site: Site, user: User, name: str, sex: str = "", born_on: date | None = None
) -> list[PatientIdentity]:
    """Patients with much the same name, and no sex or age that rules them out. Newest first."""
    typed = names.Name.parse(name)
    if not typed.words:
        return []
    candidates = PatientIdentity.objects.filter(site=site, name__has_word=" ".join(typed.words))
    alike = [
        pk
        for pk, other in candidates.order_by("-patient").values_list("patient", "name")[
            :MOST_COMPARED
        ]
        if names.may_be_same(typed, names.Name.parse(other))
    ]
    found = search.find(site, user).filter(patient__in=alike)
    slack = 365 * AGE_SLACK_YEARS
    return [each for each in found if _could_be(each, sex, born_on, slack)][:MOST_SHOWN]


def contradicts(
    identity: PatientIdentity, name: str, sex: str, born_on: date | None, age_unit: str
) -> bool:
    """Whether a request's details are not those on record. `age_unit` is empty for a true date."""
    if name and identity.name and not names.is_same(name, identity.name):
        return True
    recorded_unit = (identity.age_unit or "years") if identity.born_on_is_estimate else ""
    if born_on and identity.born_on and not (age_unit or recorded_unit):
        return born_on != identity.born_on or not _could_be(identity, sex, None, 0)
    # An age is true of a whole unit, so a newborn's leaves far less room than a schoolchild's.
    slack = max(ages.DAYS_IN.get(unit, 0) for unit in (age_unit, recorded_unit)) + 1
    return not _could_be(identity, sex, born_on, slack)


def _could_be(identity: PatientIdentity, sex: str, born_on: date | None, slack_days: float) -> bool:
    """False if the sex or the age on record rules the patient out."""
    if sex and identity.sex and sex != identity.sex:
        return False
    if born_on is None or identity.born_on is None:
        return True
    age_days = (timezone.localdate() - born_on).days
    return abs((born_on - identity.born_on).days) <= max(slack_days, AGE_SLACK_SHARE * age_days)
