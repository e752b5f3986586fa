from typing import Any, Self

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from continual.method import gate, selection, strategies
from diagnosis.models import BundleVersion, Field, Reading
from diagnosis.models.bundles import THIN_FILM, Deployment, Serving, SiteAdapter
from labsite import jobs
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

    approve_changes = models.BooleanField(
        _("ask an admin before each change to the model"), default=False, db_default=False
    )
    takes_part = models.BooleanField(
        _("learn from this site’s signed slides"),
        default=True,
        help_text=_("Turning this off cannot undo what the models have already learnt."),
    )
    schedule = models.CharField(
        _("when to retrain"), max_length=8, choices=Schedule, default=Schedule.NIGHTLY
    )
    fields_needed = models.PositiveIntegerField(
        _("new photos needed for retraining"), default=30, validators=_between(1, 100_000)
    )
    random_share = models.FloatField(
        _("share of positive slides with a field check"),
        default=0.2,
        validators=_between(0, 1),
        help_text=_("From 0 to 1. Other slides are drawn a tenth as often."),
    )
    buffer_fields = models.PositiveIntegerField(
        _("most photos kept as reminders"),
        default=selection.BufferRule.most_fields,
        validators=_between(1, 2000),
    )
    buffer_share = models.FloatField(
        _("largest share of the reviewed photos that is kept"),
        default=selection.BufferRule.most_share,
        validators=_between(0.01, 1),
    )
    positive_share = models.FloatField(
        _("share of the kept photos that have parasites"),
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
        _("hold on the previous model"),
        # The parent is distilled on the site's own cells, so a firm hold keeps its mistakes too.
        default=0.1,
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
        _("confirmed parasites needed to judge a model"),
        default=gate.Tolerance.least_parasites,
        validators=_between(20, 100_000),
    )
    least_healthy_cells = models.PositiveIntegerField(
        _("red cells needed to judge a model"),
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
        """Take the lock that comes before starting a run or changing any site's models."""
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
    # Releases 0.1.0 and 0.2.0 also offered the least confident fields, which measure nothing.
    at_random = models.BooleanField(default=True)
    # How many fields it stands for: one over its chance of being drawn.
    weight = models.FloatField(default=1, db_default=1)
    # The models' calls against the check. None until `sensitivity.measure` has counted them.
    parasites_found = models.PositiveIntegerField(null=True)
    parasites = models.PositiveIntegerField(null=True)
    false_alarms = models.PositiveIntegerField(null=True)
    healthy_cells = models.PositiveIntegerField(null=True)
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
        PROMOTED = "promoted", _("Passed")
        HELD = "held", _("On trial")
        STOPPED = "stopped", _("Not put in use")
        ROLLED_BACK = "rolled_back", _("Rolled back")
        CANCELLED = "cancelled", _("Cancelled")
        FAILED = "failed", _("Failed")

    class Stage(models.TextChoices):
        WAITING = "waiting", _("Waiting for a worker")
        PREPARING = "preparing", _("Preparing the fields")
        TRAINING = "training", _("Training")
        CALIBRATING = "calibrating", _("Calibrating")
        SCORING = "scoring", _("Comparing the models")

    class Failure(models.TextChoices):
        DATA = "data", _("The fields could not be trained on.")
        BUNDLE = "bundle", _("The previous model could not be opened.")
        KILLED = "killed", _("The training process was ended each time, perhaps for memory.")
        NO_TOOLS = "no_tools", _("The learning tools are not installed on the worker.")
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
    # Each is a list of [field, the reading that holds its labels].
    new_fields = models.JSONField()
    replayed_fields = models.JSONField()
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
    # For each site, what `comparisons.compare` found, and the id of the candidate's "adapter".
    gate_results = models.JSONField(default=list)
    overridden_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(fields=["state"], condition=Q(state="active"), name="one_run")
        ]

    def __str__(self) -> str:
        return f"Run {self.pk}"

    @property
    def own_gate_result(self) -> dict[str, Any] | None:
        return next((each for each in self.gate_results if each["site"] == self.site_id), None)

    @property
    def outcome(self) -> gate.GateOutcome:
        """What the gate found at the run's own site."""
        own = self.own_gate_result
        return gate.GateOutcome(own["outcome"] if own else gate.GateOutcome.TOO_FEW)


class CellFeatures(SiteScoped):
    """What one bundle saw of a field's candidate cells: see `vision.adapter.Candidates`."""

    field = models.ForeignKey(Field, models.CASCADE, related_name="+", db_index=False)
    # By name, since a run's candidate is registered only after it has been judged.
    bundle = models.CharField(max_length=200)
    # The film's reference cells, red or white. None where the photo could not be read.
    counted = models.PositiveIntegerField(null=True)
    # [x0, y0, x1, y1, log-odds] for each cell, and a row of 16-bit features for each.
    cells = models.JSONField(default=list)
    values = models.BinaryField(default=bytes)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["field", "bundle"], name="features_once")]

    def __str__(self) -> str:
        return f"Features of field {self.field_id}"


class RefitRequest(SiteScoped):
    """A note that a site's labels have changed. The refit deletes those that it has seen."""

    # The id of a patient whose labels were amended, moved or erased.
    changed_patient = models.PositiveBigIntegerField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Refit request {self.pk}"

    @classmethod
    def send(cls, site_id: int, changed_patient: int | None = None) -> None:
        """Ask for a refit. `changed_patient` is one whose earlier labels may no longer hold."""
        cls.objects.create(site_id=site_id, changed_patient=changed_patient)
        jobs.send("worker.train_when_due")


class SiteStatus(SiteScoped):
    """What the latest refit of a site's adapter had to learn from, and what it found."""

    film = models.CharField(max_length=8, default=THIN_FILM)
    # A `samples.FitOutcome`.
    outcome = models.CharField(max_length=10)
    patients = models.PositiveIntegerField()
    positive_patients = models.PositiveIntegerField(default=0, db_default=0)
    decisions = models.PositiveIntegerField()
    parasites = models.PositiveIntegerField()
    checked_at = models.DateTimeField()
    # When the schedule last asked whether a run is due.
    run_tried_at = models.DateTimeField(null=True)
    # The "basis" on which waiting bundles were last judged, and the result for a new "starter".
    trial = models.JSONField(default=dict, db_default={})

    class Meta:
        constraints = [models.UniqueConstraint(fields=["site", "film"], name="one_status_a_film")]

    def __str__(self) -> str:
        return f"Learning status of site {self.site_id}"


class Proposal(SiteScoped):
    """A change that waits for the admin of a site that approves each one."""

    film = models.CharField(max_length=8, default=THIN_FILM)
    bundle = models.ForeignKey(BundleVersion, models.PROTECT, related_name="+")
    adapter = models.ForeignKey(SiteAdapter, models.PROTECT, null=True, related_name="+")
    cause = models.CharField(max_length=12, choices=Deployment.Cause)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["site", "film"], name="one_proposal_a_film")]

    def __str__(self) -> str:
        return f"Proposal {self.pk}"

    @property
    def serving(self) -> Serving:
        return Serving(self.bundle, self.adapter)


class Score(SiteScoped):
    """A bundle's calls on a test field, against one reading's labels."""

    bundle = models.CharField(max_length=200)
    field = models.ForeignKey(Field, models.CASCADE, related_name="+")
    reading = models.ForeignKey(Reading, models.CASCADE, related_name="+")
    # A `ConfusionCounts`, as a list.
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
