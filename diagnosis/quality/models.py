from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis.models import Outcome, Reading, Result, Slide
from labsite.access import SiteScoped
from labsite.models import User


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
        indexes = [models.Index(fields=["site", "at"], name="comparison_by_day")]

    def __str__(self) -> str:
        return f"Comparison {self.pk}"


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
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    drawn_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["site", "state", "drawn_at"], name="cross_check_queue")]

    def __str__(self) -> str:
        return f"Cross-check {self.pk}"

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

    reading = models.OneToOneField(Reading, models.CASCADE, related_name="attempt")
    result = models.ForeignKey(Result, models.PROTECT, related_name="+")
    # None until the reading is signed, and after that where the result has nothing to mark it by.
    detection = models.BooleanField(null=True)
    species = models.BooleanField(null=True)
    density = models.BooleanField(null=True)

    def __str__(self) -> str:
        return f"Attempt {self.pk}"
