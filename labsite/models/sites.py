from datetime import date, datetime, time
from zoneinfo import ZoneInfo, available_timezones

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils.translation import gettext_lazy as _

from labsite import age_bands
from labsite.validators import validate_line, validate_lines, validate_name


def validate_time_zone(name: str) -> None:
    if name not in available_timezones():
        raise ValidationError(
            _("“%(name)s” is not a time zone. Use a name such as Africa/Kampala."),
            params={"name": name},
        )


def validate_age_limits(setting: str) -> None:
    age_bands.parse(setting)


class Site(models.Model):
    """One laboratory. Every record belongs to a site and is hidden from all outside it."""

    code = models.CharField(
        _("site code"),
        max_length=40,
        help_text=_("Short and permanent. It appears in addresses and in the API."),
        validators=[
            RegexValidator(
                r"\A[A-Za-z0-9][A-Za-z0-9_-]*\Z",
                _("Use only letters without accents, digits, hyphens and underscores."),
            )
        ],
    )
    name = models.CharField(_("site name"), max_length=120, validators=[validate_name])
    time_zone = models.CharField(
        _("time zone"), max_length=64, default="UTC", validators=[validate_time_zone]
    )
    is_demo = models.BooleanField(default=False, editable=False)
    address = models.TextField(
        _("address"),
        max_length=200,
        blank=True,
        validators=[validate_lines],
        help_text=_("Printed on results."),
    )
    telephone = models.CharField(
        _("telephone"),
        max_length=40,
        blank=True,
        validators=[validate_line],
        help_text=_("Printed on results."),
    )
    negative_fields = models.PositiveSmallIntegerField(
        _("fields for “No parasites seen”"),
        default=100,
        validators=[MinValueValidator(1), MaxValueValidator(1000)],
        help_text=_("High-power fields of the thick film. With fewer, a slide is inconclusive."),
    )
    minimum_cells = models.PositiveIntegerField(
        _("minimum red cells"),
        default=1000,
        validators=[MinValueValidator(1), MaxValueValidator(1_000_000)],
        help_text=_("With fewer than this and no parasite, a slide is inconclusive."),
    )
    target_cells = models.PositiveIntegerField(
        _("target red cells"),
        default=5000,
        validators=[MinValueValidator(1), MaxValueValidator(1_000_000)],
        help_text=_("How many red cells to aim for on each slide."),
    )
    urgent_percent = models.FloatField(
        _("urgent parasitaemia (%)"),
        default=5,
        validators=[MinValueValidator(0.01), MaxValueValidator(100)],
        help_text=_("A result at or above this is marked urgent."),
    )
    second_reader = models.BooleanField(_("require a second, blinded reader"), default=False)
    cross_check_share = models.FloatField(
        _("share of photographed slides cross-checked"),
        default=0.1,
        validators=[MinValueValidator(0), MaxValueValidator(1)],
        help_text=_("From 0 to 1. This share of signed slides, picked at random, is read again."),
    )
    cross_check_negatives = models.PositiveSmallIntegerField(
        _("monthly cross-checks with no parasites seen"),
        default=5,
        validators=[MaxValueValidator(100)],
        help_text=_("How many such slides are drawn each month and read again."),
    )
    cross_check_weak_positives = models.PositiveSmallIntegerField(
        _("monthly cross-checks of weak positives"),
        default=5,
        validators=[MaxValueValidator(100)],
        help_text=_("How many such slides are drawn each month and read again."),
    )
    repeat_smear_hours = models.PositiveSmallIntegerField(
        _("hours until a repeat smear"),
        default=12,
        validators=[MinValueValidator(1), MaxValueValidator(168)],
        help_text=_("When to repeat a smear in which no parasite was seen."),
    )
    keep_photos_days = models.PositiveSmallIntegerField(
        _("days to keep whole photos"),
        null=True,
        blank=True,
        validators=[MinValueValidator(30), MaxValueValidator(30_000)],
        help_text=_(
            "Leave empty to keep them for ever. Otherwise older photos of signed slides are "
            "deleted. Results and their example cells always stay."
        ),
    )
    keep_scan_frames = models.BooleanField(
        _("keep every frame of a scan"),
        default=False,
        db_default=False,
        help_text=_(
            "Otherwise a signed slide’s spare frames are deleted once the month’s cross-checks "
            "are done."
        ),
    )
    age_limits = models.CharField(
        _("ages at which a new age band begins"),
        max_length=80,
        blank=True,
        default=age_bands.DEFAULT,
        db_default=age_bands.DEFAULT,
        validators=[validate_age_limits],
        help_text=_("In years, or with d for days and m for months, such as 29d, 5, 10, 20."),
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["is_demo", "name", "id"]
        constraints = [
            models.UniqueConstraint(
                Lower("code"),
                name="site_code_unique",
                violation_error_message=_("A site with this code already exists."),
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    def start_of(self, day: date) -> datetime:
        """The first moment of a day, by the site's clock."""
        return datetime.combine(day, time.min, self.zone)

    def clean(self) -> None:
        if self.target_cells and self.minimum_cells and self.target_cells < self.minimum_cells:
            raise ValidationError(_("The target cannot be below the minimum number of red cells."))
