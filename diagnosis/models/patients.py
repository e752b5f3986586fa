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

    def age_on(self, day: date) -> str:
        """In words: months under two years, and empty when unknown."""
        if self.born_on is None or self.born_on > day:
            return ""
        age = relativedelta(day, self.born_on)
        if age.years >= 2:
            return ngettext("%(n)d year", "%(n)d years", age.years) % {"n": age.years}
        months = 12 * age.years + age.months
        return ngettext("%(n)d month", "%(n)d months", months) % {"n": months}
