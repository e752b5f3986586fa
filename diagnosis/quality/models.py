from decimal import Decimal

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis.models import Outcome, Reading, Result, Slide
from labsite.access import SiteScoped
from labsite.models import User

# The columns by which reports group comparisons.
COMPARISON_GROUP = (
    "kind",
    "first_reader",
    "other_reader",
    "first_outcome",
    "other_outcome",
    "same_species",
    "close_count",
    "agrees",
)


class Comparison(SiteScoped):
    """Two independent readings of one slide, compared when the later one was signed."""

    class Kind(models.TextChoices):
        SECOND = "second", _("Second reading")
        CROSS_CHECK = "cross_check", _("Cross-check")

    slide = models.ForeignKey(Slide, models.PROTECT, related_name="comparisons")
    kind = models.CharField(max_length=12, choices=Kind)
    first_reader = models.ForeignKey(User, models.PROTECT, related_name="+")
    other_reader = models.ForeignKey(User, models.PROTECT, related_name="+")
    first_outcome = models.CharField(max_length=12, choices=Outcome)
    other_outcome = models.CharField(max_length=12, choices=Outcome)
    # None unless both named a species.
    same_species = models.BooleanField(null=True)
    # None unless both counted asexual parasites.
    close_count = models.BooleanField(null=True)
    agrees = models.BooleanField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["slide", "kind"], name="one_comparison_of_a_kind")
        ]
        indexes = [
            # In the order by which reports group them, so that a year's need no sorting.
            models.Index(
                fields=["site", *COMPARISON_GROUP, "at", "slide"], name="comparison_by_group"
            )
        ]

    def __str__(self) -> str:
        return f"Comparison {self.pk}"


class MonthlySample(SiteScoped):
    """Records that a month's glass slides were drawn for cross-checks, so that it happens once."""

    month = models.DateField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["site", "month"], name="one_sample_a_month")]

    def __str__(self) -> str:
        return f"Sample of {self.month:%Y-%m}"


class CrossCheck(SiteScoped):
    """A signed slide, drawn at random to be read again by someone who has not read it."""

    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        AGREED = "agreed", _("Agreed")
        DISPUTED = "disputed", _("Disagreed: awaits review")
        UPHELD = "upheld", _("Disagreed: result upheld")
        CORRECTED = "corrected", _("Disagreed: result corrected")

    slide = models.OneToOneField(Slide, models.PROTECT, related_name="cross_check")
    # The result under check. It follows amendments until the check is done.
    result = models.ForeignKey(Result, models.PROTECT, related_name="+")
    # None until someone starts.
    reading = models.OneToOneField(Reading, models.PROTECT, null=True, related_name="cross_check")
    # Set for a check of the glass at the eyepiece, and None for a check of the photos.
    sample = models.ForeignKey(MonthlySample, models.PROTECT, null=True, related_name="checks")
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    drawn_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["site", "state", "drawn_at"], name="cross_check_queue")]

    def __str__(self) -> str:
        return f"Cross-check {self.pk}"

    @property
    def is_of_glass(self) -> bool:
        return self.sample_id is not None

    @property
    def tone(self) -> str:
        tones: dict[str, str] = {
            self.State.AGREED: "success",
            self.State.DISPUTED: "danger",
            self.State.CORRECTED: "warning",
        }
        return tones.get(self.state, "info")


class Attempt(SiteScoped):
    """A trainee's reading of a signed slide, and its marks against that slide's result."""

    class Exclusion(models.TextChoices):
        REPEAT = "repeat", _("You had read this slide before")
        SUGGESTIONS = "suggestions", _("The model’s suggestions were shown")
        REPLACED = "replaced", _("The slide’s result no longer stands")

    reading = models.OneToOneField(Reading, models.CASCADE, related_name="attempt")
    # It follows amendments for as long as they count the same photos.
    result = models.ForeignKey(Result, models.PROTECT, related_name="+")
    # None until the reading is signed, and after that where the result has nothing to mark it by.
    detection = models.BooleanField(null=True)
    species = models.BooleanField(null=True)
    density = models.BooleanField(null=True)
    exclusion = models.CharField(max_length=12, choices=Exclusion, blank=True)

    def __str__(self) -> str:
        return f"Attempt {self.pk}"

    @property
    def not_counted_because(self) -> Exclusion | None:
        """Why the marks are left out of the trainee's score, or None if they count."""
        if self.exclusion:
            return self.Exclusion(self.exclusion)
        return None if self.result.slide.result_id == self.result_id else self.Exclusion.REPLACED


class StainCheck(SiteScoped):
    """One entry of the daily log of stain quality. A correction is a further entry."""

    class Control(models.TextChoices):
        GOOD = "good", _("Well stained")
        POOR = "poor", _("Poorly stained")
        NOT_DONE = "not_done", _("No control slide")

    class Action(models.TextChoices):
        NEW_BUFFER = "new_buffer", _("Corrected or replaced the buffer")
        NEW_STAIN = "new_stain", _("Made fresh stain")
        FILTERED = "filtered", _("Filtered the stain")
        NEW_LOT = "new_lot", _("Changed to another lot")
        TIME_CHANGED = "time_changed", _("Changed the staining time")
        REPORTED = "reported", _("Told the supervisor")

    # Giemsa is buffered to pH 7.2.
    GOOD_PH = (Decimal("7.0"), Decimal("7.4"))

    day = models.DateField(_("day"))
    lot = models.CharField(_("stain lot"), max_length=40)
    buffer_ph = models.DecimalField(
        _("buffer pH"),
        max_digits=4,
        decimal_places=2,
        validators=[MinValueValidator(Decimal(4)), MaxValueValidator(Decimal(10))],
    )
    control = models.CharField(_("control slide"), max_length=8, choices=Control)
    action = models.CharField(_("action taken"), max_length=12, choices=Action, blank=True)
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["site", "day"], name="stain_check_by_day")]

    def __str__(self) -> str:
        return f"Stain check {self.pk}"

    @property
    def has_problem(self) -> bool:
        low, high = self.GOOD_PH
        return self.control == self.Control.POOR or not low <= self.buffer_ph <= high
