from django.core.validators import RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from diagnosis.models import PatientIdentity
from labsite.access import SiteScoped

UID = RegexValidator(
    r"\A[A-Za-z][A-Za-z0-9]{10}\Z",
    _("A DHIS2 identifier is a letter followed by ten letters or digits."),
)


class Dhis2Mapping(SiteScoped):
    """Where a site's monthly figures go in DHIS2."""

    org_unit = models.CharField(_("organisation unit"), max_length=11, validators=[UID])
    data_set = models.CharField(_("data set"), max_length=11, validators=[UID])
    attribute_option_combo = models.CharField(
        _("attribute option combination"), max_length=11, validators=[UID], blank=True
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["site"], name="one_dhis2_mapping_a_site")]

    def __str__(self) -> str:
        return f"DHIS2 mapping of site {self.site_id}"


class Dhis2Element(models.Model):
    """One box of the DHIS2 form, and the slides that it counts. Reached through its mapping."""

    class Figure(models.TextChoices):
        EXAMINED = "examined", _("Slides examined")
        POSITIVE = "positive", _("Parasites seen")
        NONE_SEEN = "none_seen", _("No parasites seen")
        INCONCLUSIVE = "inconclusive", _("Inconclusive")
        FALCIPARUM = "falciparum", _("P. falciparum alone")
        VIVAX = "vivax", _("P. vivax alone")
        OVALE = "ovale", _("P. ovale alone")
        MALARIAE = "malariae", _("P. malariae alone")
        KNOWLESI = "knowlesi", _("P. knowlesi alone")
        MIXED = "mixed", _("Mixed infection")
        UNDETERMINED = "undetermined", _("Species not determined")
        GAMETOCYTES = "gametocytes", _("Gametocytes seen")
        URGENT = "urgent", _("Urgent")

    class Ages(models.TextChoices):
        UNDER_5 = "under_5", _("Under 5")
        FROM_5_TO_14 = "5_to_14", _("5 to 14")
        FROM_5 = "from_5", _("5 and over")
        FROM_15 = "from_15", _("15 and over")
        UNKNOWN = "unknown", _("Age unknown")

    mapping = models.ForeignKey(Dhis2Mapping, models.CASCADE, related_name="elements")
    figure = models.CharField(_("figure"), max_length=12, choices=Figure)
    ages = models.CharField(_("ages"), max_length=8, choices=Ages, blank=True)
    sex = models.CharField(_("sex"), max_length=6, choices=PatientIdentity.Sex, blank=True)
    data_element = models.CharField(_("data element"), max_length=11, validators=[UID])
    category_option_combo = models.CharField(
        _("category option combination"), max_length=11, validators=[UID], blank=True
    )

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.figure} as {self.data_element}"
