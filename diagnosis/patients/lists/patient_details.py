"""What is known of one patient, and whether two such accounts can be of the same person."""

from dataclasses import dataclass

from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.models import PatientIdentity
from diagnosis.patients.lists.birth_dates import Birth
from diagnosis.patients.lists.spreadsheets import plain

# An age is rounded, and was true on a day that the list does not give.
ESTIMATE_SLACK_DAYS = 731


@dataclass(frozen=True)
class Details:
    name: str = ""
    sex: str = ""
    birth: Birth | None = None

    @classmethod
    def of(cls, identity: PatientIdentity) -> "Details":
        born_on = identity.born_on
        birth = Birth(born_on, identity.born_on_is_estimate, identity.age_unit) if born_on else None
        return cls(identity.name, identity.sex, birth)

    @property
    def sex_in_words(self) -> str:
        return str(PatientIdentity.Sex(self.sex).label) if self.sex else ""

    @property
    def birth_in_words(self) -> str:
        if self.birth and self.birth.unit in ("months", "weeks", "days"):
            return _("about %(date)s") % {"date": self.birth.on.isoformat()}
        if self.birth and self.birth.is_estimate:
            return _("about %(year)d") % {"year": self.birth.on.year}
        return self.birth.on.isoformat() if self.birth else ""

    @property
    def age_in_words(self) -> str:
        identity = PatientIdentity()
        self.write_to(identity)
        return identity.age_on(timezone.localdate())

    def differences(self, other: "Details") -> list[tuple[str, str]]:
        """List this one's value and the other's, in words, wherever they contradict each other."""
        found = []
        if self.name and other.name and _name_key(self.name) != _name_key(other.name):
            found.append((self.name, other.name))
        if self.sex and other.sex and self.sex != other.sex:
            found.append((self.sex_in_words, other.sex_in_words))
        if self.birth and other.birth:
            slack = ESTIMATE_SLACK_DAYS if self.birth.is_estimate or other.birth.is_estimate else 0
            if abs((self.birth.on - other.birth.on).days) > slack:
                found.append((self.birth_in_words, other.birth_in_words))
        return found

    def completed_by(self, other: "Details") -> "Details":
        """Fill the gaps, and put a true date of birth in place of an estimate."""
        births = [birth for birth in (self.birth, other.birth) if birth]
        birth = min(births, key=lambda each: each.is_estimate, default=None)
        return Details(self.name or other.name, self.sex or other.sex, birth)

    def write_to(self, identity: PatientIdentity) -> None:
        identity.name, identity.sex = self.name, self.sex
        birth = self.birth or (None, False, "")
        identity.born_on, identity.born_on_is_estimate, identity.age_unit = birth


def _name_key(name: str) -> list[str]:
    """Make "DIOP, Aïssa" and "Aissa Diop" equal. Other scripts' marks may be vowels, and stay."""
    return sorted(plain(name).split() if plain(name).isascii() else name.casefold().split())
