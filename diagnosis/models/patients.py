from datetime import date

from dateutil.relativedelta import relativedelta
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from diagnosis import codes
from diagnosis.exceptions import Conflict
from labsite.access import SiteScoped


class Patient(SiteScoped):
    """What slides and results point to. All that says who it is lives in `identity`."""

    class Split(models.TextChoices):
        TRAIN = "train"
        VALIDATION = "validation"
        TEST = "test"

    split = models.CharField(max_length=10, choices=Split, editable=False)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Patient {self.pk}"

    @property
    def is_erased(self) -> bool:
        return not hasattr(self, "identity")

    @property
    def code(self) -> str:
        return gettext("(erased)") if self.is_erased else self.identity.code

    def refuse_if_erased(self) -> None:
        """Asks the database, so that it is right under a slide's lock."""
        if not PatientIdentity.objects.filter(patient=self).exists():
            raise Conflict("erased", gettext("This patient's details were erased."))


class PatientIdentity(SiteScoped):
    """The one table that identifies patients. Deleting a row leaves the patient anonymous."""

    class Sex(models.TextChoices):
        FEMALE = "female", _("Female")
        MALE = "male", _("Male")
        OTHER = "other", _("Other")

    class AgeUnit(models.TextChoices):
        YEARS = "years", _("Years")
        MONTHS = "months", _("Months")
        WEEKS = "weeks", _("Weeks")
        DAYS = "days", _("Days")

    patient = models.OneToOneField(Patient, models.CASCADE, related_name="identity")
    code = models.CharField(_("patient code"), max_length=codes.MAX_LENGTH)
    code_key = models.CharField(max_length=codes.MAX_KEY_LENGTH, editable=False)
    name = models.CharField(_("name"), max_length=200, blank=True)
    sex = models.CharField(_("sex"), max_length=6, choices=Sex, blank=True)
    born_on = models.DateField(_("date of birth"), null=True, blank=True)
    # Most requests state an age. It is kept as a date, so that it is right at the next visit.
    born_on_is_estimate = models.BooleanField(default=False)
    # The unit that the age was stated in, if known. The age is never shown more finely.
    age_unit = models.CharField(
        max_length=6, choices=AgeUnit, blank=True, default="", db_default=""
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["site", "code_key"], name="patient_code_unique")
        ]
        # With all that a search reads.
        indexes = [
            models.Index(fields=["site", "-patient", "code_key", "name"], name="identity_search")
        ]

    def __str__(self) -> str:
        return f"Identity of patient {self.patient_id}"

    def age_and_unit(self, day: date) -> tuple[int, str] | None:
        """The age in the unit that suits it, and no finer than it is known. None if unknown."""
        if self.born_on is None or self.born_on > day:
            return None
        age, days = relativedelta(day, self.born_on), (day - self.born_on).days
        finest = (self.age_unit or "months") if self.born_on_is_estimate else "days"
        if age.years >= 2 or finest == "years":
            return age.years, "years"
        if age.years or age.months >= 2 or finest == "months":
            return 12 * age.years + age.months, "months"
        return (days // 7, "weeks") if days >= 28 or finest == "weeks" else (days, "days")

    def age_on(self, day: date) -> str:
        """The age in words, or empty when unknown."""
        if (age := self.age_and_unit(day)) is None:
            return ""
        n, unit = age
        if age == (0, "years"):
            return gettext("Under 1 year")
        words = {
            "years": ngettext("%(n)d year", "%(n)d years", n),
            "months": ngettext("%(n)d month", "%(n)d months", n),
            "weeks": ngettext("%(n)d week", "%(n)d weeks", n),
            "days": ngettext("%(n)d day", "%(n)d days", n),
        }
        return words[unit] % {"n": n}
