from typing import Any, Self

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from continual.method import gate, selection, strategies
from diagnosis.models import BundleVersion, Field, Reading
from labsite.access import SiteScoped
from labsite.models import Site, User

STRATEGY_NAMES = {
    "confidence_replay": _("Confidence replay"),
    "naive_replay": _("Naive replay"),
    "joint": _("Incremental joint training"),
    "ewc": _("Elastic weight consolidation"),
    "lwf": _("Learning without forgetting"),
    "fine_tuning": _("Fine-tuning"),
    "baseline": _("Baseline: no update"),
}


def _between(least: float, most: float) -> list[Any]:
    return [MinValueValidator(least), MaxValueValidator(most)]


class SitePolicy(SiteScoped):
    """How a site takes part. A site with no row has the defaults."""

    class Schedule(models.TextChoices):
        NIGHTLY = "nightly", _("Every night, from 02:00")
        WEEKLY = "weekly", _("On Sundays, from 02:00")
        AT_ONCE = "at_once", _("As soon as there are enough")
        BY_HAND = "by_hand", _("Only when an admin asks")

    takes_part = models.BooleanField(
        _("train on this site’s checked fields"),
        default=True,
        help_text=_("Turning this off cannot undo what the models have already learnt."),
    )
    schedule = models.CharField(
        _("when to retrain"), max_length=8, choices=Schedule, default=Schedule.NIGHTLY
    )
    fields_needed = models.PositiveIntegerField(
        _("new fields needed for a scheduled run"), default=50, validators=_between(1, 100_000)
    )
    random_share = models.FloatField(
        _("share of slides with a random field check"),
        default=0.1,
        validators=_between(0, 1),
        help_text=_("From 0 to 1. Patients kept for validation and testing always have one."),
    )
    buffer_fields = models.PositiveIntegerField(
        _("most fields in the buffer"),
        default=selection.BufferRule.most_fields,
        validators=_between(1, 2000),
    )
    buffer_share = models.FloatField(
        _("largest share of the training fields in the buffer"),
        default=selection.BufferRule.most_share,
        validators=_between(0.01, 1),
    )
    positive_share = models.FloatField(
        _("share of the buffer that has parasites"),
        default=selection.BufferRule.positive_share,
        validators=_between(0, 1),
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["site"], name="one_policy_a_site")]

    def __str__(self) -> str:
        return f"Learning policy of site {self.site_id}"

    @classmethod
    def of(cls, site: Site) -> Self:
        return cls.objects.filter(site=site).first() or cls(site=site)

    @property
    def buffer_rule(self) -> selection.BufferRule:
        return selection.BufferRule(self.buffer_fields, self.buffer_share, self.positive_share)


class NetworkPolicy(models.Model):
    """How all sites are learnt and judged. There is one row."""

    strategy = models.CharField(
        _("strategy"), max_length=20, choices=STRATEGY_NAMES, default=strategies.DEFAULT
    )
    weight = models.FloatField(
        _("penalty weight λ"),
        null=True,
        blank=True,
        validators=_between(0, 1e6),
        help_text=_("Empty means 10 for consolidation and 1 for learning without forgetting."),
    )
    retention = models.FloatField(
        _("hold on the parent bundle"),
        default=1,
        validators=_between(0, 100),
        help_text=_("Keeps what the starter knows, whose data is not here. 0 turns it off."),
    )
    steps = models.PositiveIntegerField(
        _("training steps"), default=strategies.Plan.steps, validators=_between(1, 100_000)
    )
    learning_rate = models.FloatField(
        _("learning rate"), default=strategies.Plan.learning_rate, validators=_between(1e-7, 0.01)
    )
    sensitivity_tolerance = models.FloatField(
        _("tolerated fall in sensitivity"),
        default=gate.Tolerance.sensitivity,
        validators=_between(0, 0.2),
        help_text=_("At any site. 0.02 is two infected cells in a hundred."),
    )
    false_alarm_tolerance = models.FloatField(
        _("tolerated rise in false alarms"),
        default=gate.Tolerance.false_alarms,
        validators=_between(0, 0.05),
        help_text=_("At any site. 0.002 is two uninfected cells in a thousand."),
    )
    least_parasites = models.PositiveIntegerField(
        _("infected validation cells that a site needs"),
        default=gate.Tolerance.least_parasites,
        validators=_between(20, 100_000),
    )
    least_healthy_cells = models.PositiveIntegerField(
        _("uninfected validation cells that a site needs"),
        default=gate.Tolerance.least_healthy_cells,
        validators=_between(100, 10_000_000),
    )

    def __str__(self) -> str:
        return "Learning policy of the network"

    @classmethod
    def get(cls) -> Self:
        return cls.objects.filter(pk=1).first() or cls(pk=1)

    @classmethod
    def locked(cls) -> Self:
        """Whatever starts a run or changes the line of bundles takes this lock first."""
        return cls.objects.select_for_update().get_or_create(pk=1)[0]

    def plan(self, seed: int) -> strategies.Plan:
        return strategies.Plan(
            self.strategy, self.weight, self.retention, self.steps, self.learning_rate, seed=seed
        )

    @property
    def tolerance(self) -> gate.Tolerance:
        return gate.Tolerance(
            self.sensitivity_tolerance,
            self.false_alarm_tolerance,
            self.least_parasites,
            self.least_healthy_cells,
        )


class FieldCheck(SiteScoped):
    """A field of a signed slide, offered for a full check. It waits until the field is checked."""

    field = models.OneToOneField(Field, models.CASCADE, related_name="full_check")
    # Only fields drawn at random can judge a bundle fairly.
    at_random = models.BooleanField()
    reading = models.OneToOneField(Reading, models.SET_NULL, null=True, related_name="full_check")
    # Its reviewer rejected the field.
    dropped = models.BooleanField(default=False)
    offered_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Check of field {self.field_id}"


class Run(SiteScoped):
    """One update of the models on one site."""

    class State(models.TextChoices):
        ACTIVE = "active", _("In progress")
        PROMOTED = "promoted", _("Put in use")
        HELD = "held", _("Awaits the network admin")
        STOPPED = "stopped", _("Stopped by the gate")
        ROLLED_BACK = "rolled_back", _("Rolled back")
        CANCELLED = "cancelled", _("Cancelled")
        FAILED = "failed", _("Failed")

    class Stage(models.TextChoices):
        WAITING = "waiting", _("Waiting for a worker")
        PREPARING = "preparing", _("Preparing the fields")
        TRAINING = "training", _("Training")
        CALIBRATING = "calibrating", _("Calibrating")
        SCORING = "scoring", _("Comparing the bundles")

    class Failure(models.TextChoices):
        DATA = "data", _("The fields could not be trained on.")
        BUNDLE = "bundle", _("The parent bundle could not be opened.")
        KILLED = "killed", _("The training process was ended each time, perhaps for memory.")
        ERROR = "error", _("The run ended with an error. The server’s log has the details.")

    state = models.CharField(max_length=12, choices=State, default=State.ACTIVE)
    # None for the schedule.
    started_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    parent = models.ForeignKey(BundleVersion, models.PROTECT, related_name="+")
    # A `strategies.Plan`, with the seed, and a `gate.Tolerance`.
    plan = models.JSONField()
    tolerance = models.JSONField()
    # Each is a list of [field, the reading that checked it].
    new_fields = models.JSONField()
    recalled_fields = models.JSONField()
    # The sites that those fields are of.
    sources = models.ManyToManyField(Site, related_name="+")

    stage = models.CharField(max_length=12, choices=Stage, default=Stage.WAITING)
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    # The furthest training step, and how many processes have taken the run up since it was made.
    furthest_step = models.PositiveIntegerField(default=0)
    attempts = models.PositiveSmallIntegerField(default=0)
    failure = models.CharField(max_length=8, choices=Failure, blank=True)

    candidate = models.OneToOneField(BundleVersion, models.PROTECT, null=True, related_name="run")
    # For each site: "site", "finding", "patients", and the "active" and "candidate" tallies.
    findings = models.JSONField(default=list)
    overridden_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(fields=["state"], condition=Q(state="active"), name="one_run")
        ]

    def __str__(self) -> str:
        return f"Run {self.pk}"


class Score(SiteScoped):
    """A bundle's calls on a held-out field, against one reading's labels."""

    bundle = models.CharField(max_length=200)
    field = models.ForeignKey(Field, models.CASCADE, related_name="+")
    reading = models.ForeignKey(Reading, models.CASCADE, related_name="+")
    # A `Tally`, as a list.
    counts = models.JSONField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["bundle", "field", "reading"], name="scored_once")
        ]

    def __str__(self) -> str:
        return f"Score of field {self.field_id}"


class Appearance(SiteScoped):
    """See `shifts.appearance`."""

    field = models.OneToOneField(Field, models.CASCADE, related_name="appearance")
    brightness = models.FloatField()
    depth = models.FloatField()
    hue = models.FloatField()

    def __str__(self) -> str:
        return f"Appearance of field {self.field_id}"
