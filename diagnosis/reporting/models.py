from django.core.validators import RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from diagnosis.models import PatientIdentity, Slide
from diagnosis.models.results import RESULT_OUTCOMES
from labsite import age_bands
from labsite.access import SiteScoped

UID = RegexValidator(
    r"\A[A-Za-z][A-Za-z0-9]{10}\Z",
    _("A DHIS2 identifier is a letter followed by ten letters or digits."),
)


class SlideSummary(SiteScoped):
    """What the site report adds up of a signed slide, copied from its standing result.

    Reading a year of the results themselves takes too long. `summaries` writes these.
    """

    slide = models.OneToOneField(Slide, models.CASCADE, primary_key=True, related_name="+")
    # When it was first signed.
    signed_at = models.DateTimeField()
    outcome = models.CharField(max_length=12, choices=RESULT_OUTCOMES)
    # What the request said when the result was signed.
    case = models.CharField(max_length=9, choices=Slide.Case, blank=True, db_default="")
    # From its registration until then. None if it was entered later, from paper.
    minutes = models.FloatField(null=True)
    # One species, "mixed", or "" unless the slide is positive.
    species = models.CharField(max_length=12, blank=True)
    urgent = models.BooleanField()
    amended = models.BooleanField()
    manual = models.BooleanField()
    thin_only = models.BooleanField()
    photos = models.PositiveIntegerField()
    # The reason for each rejected photo.
    rejections = models.JSONField(default=list)

    class Meta:
        indexes = [
            models.Index(fields=["site", "signed_at"], name="summary_by_day"),
            # With all that the site report adds up, in the order by which it groups.
            models.Index(
                fields=[
                    *("site", "outcome", "species", "signed_at", "urgent", "amended"),
                    *("manual", "thin_only", "photos", "minutes"),
                ],
                name="summary_by_group",
            ),
            models.Index(
                fields=["site", "signed_at"],
                condition=~models.Q(rejections=[]),
                name="summary_with_rejections",
            ),
        ]

    def __str__(self) -> str:
        return f"Summary of slide {self.slide_id}"


class Dhis2Mapping(SiteScoped):
    """Where a site's monthly figures go in DHIS2."""

    org_unit = models.CharField(_("organisation unit"), max_length=11, validators=[UID])
    data_set = models.CharField(_("data set"), max_length=11, validators=[UID])
    attribute_option_combo = models.CharField(
        _("attribute option combination"), max_length=11, validators=[UID], blank=True
    )
    # DHIS2 can mark only a whole data set as complete, with the boxes that others fill in.
    fills_whole_form = models.BooleanField(
        _("Smearlab fills in every box of this data set"), default=False, db_default=False
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["site"], name="one_dhis2_mapping_a_site")]

    def __str__(self) -> str:
        return f"DHIS2 mapping of site {self.site_id}"


class Dhis2Element(models.Model):
    """One box of the DHIS2 form, and the slides that it counts. Reached through its mapping."""

    class Figure(models.TextChoices):
        EXAMINED = "examined", _("Slides examined")
        POSITIVE = "positive", _("Positive")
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
        RAPID_TESTED = "rapid_tested", _("Rapid tests done")
        RAPID_POSITIVE = "rapid_positive", _("Rapid tests positive")

    class Cases(models.TextChoices):
        NEW = "", _("New cases")
        FOLLOW_UP = "follow_up", _("Follow-ups")
        ALL = "all", _("New cases and follow-ups")

    class Films(models.TextChoices):
        ANY = "", _("Any film")
        THICK = "thick", _("With a thick film")
        THIN_ONLY = "thin_only", _("Thin film only")

    # Offered beside the sexes, as monthly forms do.
    PREGNANT = "pregnant"
    SEXES = (*PatientIdentity.Sex.choices, (PREGNANT, _("Pregnant")))

    mapping = models.ForeignKey(Dhis2Mapping, models.CASCADE, related_name="elements")
    figure = models.CharField(_("figure"), max_length=16, choices=Figure)
    cases = models.CharField(_("cases"), max_length=12, choices=Cases, blank=True)
    films = models.CharField(_("films"), max_length=12, choices=Films, blank=True)
    # The name of an `age_bands.Band`, which need not be one of the site's, or "unknown".
    ages = models.CharField(_("ages"), max_length=16, blank=True)
    sex = models.CharField(_("sex"), max_length=8, choices=SEXES, blank=True)
    data_element = models.CharField(_("data element"), max_length=11, validators=[UID])
    category_option_combo = models.CharField(
        _("category option combination"), max_length=11, validators=[UID], blank=True
    )

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.figure} as {self.data_element}"

    def get_ages_display(self) -> str:
        return self.ages and age_bands.label(self.ages)
