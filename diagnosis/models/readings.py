from typing import Self

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis.films import THICK, THIN, Finding, Opinion, Tally
from diagnosis.models.fields import Field, Rejection
from diagnosis.models.slides import Note, Slide, blinded
from labsite.access import SiteQuerySet, SiteScoped
from labsite.models import User


class Species(models.TextChoices):
    FALCIPARUM = "falciparum", "P. falciparum"
    VIVAX = "vivax", "P. vivax"
    OVALE = "ovale", "P. ovale"
    MALARIAE = "malariae", "P. malariae"
    KNOWLESI = "knowlesi", "P. knowlesi"
    UNDETERMINED = "undetermined", _("Species not determined")


class Stage(models.TextChoices):
    RING = "ring", _("Ring")
    TROPHOZOITE = "trophozoite", _("Trophozoite")
    SCHIZONT = "schizont", _("Schizont")
    GAMETOCYTE = "gametocyte", _("Gametocyte")


class StatedOutcome(models.TextChoices):
    """A thick film's outcome, where it is reported without its counts."""

    SEEN = "seen", _("Parasites seen")
    NONE_SEEN = "none_seen", _("No parasites seen")
    UNREADABLE = "unreadable", _("Unreadable")


class ReadingQuerySet(SiteQuerySet["Reading"]):
    def visible_to(self, user: User) -> Self:
        """Keep the user's own readings, and the lab's unless that would unblind the user.

        An erased patient's readings have lost their cells, and would show a wrong count.
        """
        kind = Reading.Kind
        shared = Q(kind=kind.FIRST) | (Q(finding__isnull=False) & ~Q(kind=kind.PRACTICE))
        whole = self.restrict(user).filter(slide__patient__identity__isnull=False)
        return whole.filter(Q(reader=user) | (shared & ~blinded(user, "slide__")))


class Reading(SiteScoped):
    """One opinion of a slide. It starts from the models' cells and sees no other reading."""

    class Kind(models.TextChoices):
        FIRST = "first", _("First reading")
        SECOND = "second", _("Second reading")
        THIRD = "third", _("Third reading")
        CROSS_CHECK = "cross_check", _("Cross-check")
        PRACTICE = "practice", _("Practice")
        FIELD_CHECK = "field_check", _("Check of a whole field")
        IMPORT = "import", _("Imported labels")

    # These lead to a result, and need the slide's lease.
    DIAGNOSTIC = (Kind.FIRST, Kind.SECOND, Kind.THIRD)
    BLIND = (Kind.SECOND, Kind.THIRD, Kind.CROSS_CHECK)
    # Their reader is told neither the slide nor the patient.
    ANONYMOUS = (Kind.CROSS_CHECK, Kind.PRACTICE)
    # The reader's answers about the whole slide, which an amendment starts from.
    ANSWERS = ("species", "stages", "manual_count", "thick_count", "comment_id")

    slide = models.ForeignKey(Slide, models.PROTECT, related_name="readings")
    round = models.PositiveIntegerField()
    kind = models.CharField(max_length=12, choices=Kind)
    # None for a first reading, which passes from microscopist to reviewer.
    reader = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    # None follows the slide as fields arrive. Finishing fixes the list.
    field_ids = models.JSONField(null=True)
    # Goes up with each edit. A save that names another version is stale.
    version = models.PositiveIntegerField(default=0)
    species = models.JSONField(default=list)
    # The stages seen of each species, such as {"vivax": ["ring", "schizont"]}.
    stages = models.JSONField(default=dict, db_default={})
    # The totals at the eyepiece, of the thin film and of the thick. See `Film.by_eye`.
    manual_count = models.JSONField(null=True)
    thick_count = models.JSONField(null=True)
    comment = models.ForeignKey(Note, models.PROTECT, null=True, related_name="+")
    # Who has seen work in a first reading, and so cannot read the slide blind.
    viewers = models.ManyToManyField(User, related_name="+")
    # See `review.totals_cache`.
    cached_totals = models.JSONField(default=dict, db_default={})
    created_at = models.DateTimeField(default=timezone.now)

    # Finished with no `finding`, it was overtaken by another reader or a new round.
    finished_at = models.DateTimeField(null=True)
    finished_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    # A `films.Finding` as a dict, and the rest of what a result would say.
    finding = models.JSONField(null=True)
    snapshot = models.JSONField(null=True)
    amendment_note = models.ForeignKey(Note, models.PROTECT, null=True, related_name="+")

    objects = ReadingQuerySet.as_manager()  # type: ignore[misc]

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["slide", "round"], condition=Q(kind="first"), name="one_first_reading"
            ),
            models.UniqueConstraint(
                fields=["slide", "round", "kind", "reader"],
                condition=Q(kind__in=["second", "third"]),
                name="one_blind_reading_a_reader",
            ),
        ]
        indexes = [
            models.Index(fields=["site", "kind", "finished_at"], name="reading_by_day"),
            models.Index(fields=["reader"], condition=Q(finished_at=None), name="reading_open"),
        ]

    def __str__(self) -> str:
        return f"Reading {self.pk}"

    @property
    def is_diagnostic(self) -> bool:
        return self.kind in self.DIAGNOSTIC

    @property
    def tallies(self) -> list[Tally]:
        """What was counted at the eyepiece."""
        return [*THICK.by_eye(self.thick_count or {}), *THIN.by_eye(self.manual_count or {})]

    @property
    def marks(self) -> models.QuerySet["Label"]:
        """The labels by which a person called a cell a parasite, or was unsure of it."""
        return self.labels.filter(name__in=[Label.Name.INFECTED, Label.Name.UNSURE]).exclude(
            source=Label.Source.MODEL
        )

    @property
    def opinion(self) -> Opinion:
        """What the reading was signed with."""
        if self.finding is None:
            raise ValueError(f"{self} was never signed")
        return Opinion(Finding.from_dict(self.finding), self.species, self.finished_by_id)


class Label(models.Model):
    """What a person said of one cell in a reading. Access goes through the reading."""

    class Name(models.TextChoices):
        UNINFECTED = "uninfected", _("Uninfected")
        INFECTED = "infected", _("Infected")
        WHITE_CELL = "white_cell", _("White cell")
        ARTEFACT = "artefact", _("Platelet or artefact")
        UNSURE = "unsure", _("Unsure")
        REMOVED = "removed", _("Removed")

    class Source(models.TextChoices):
        # Only the box was changed.
        MODEL = "model"
        # A proposal, until a reviewer confirms it.
        MICROSCOPIST = "microscopist"
        REVIEWER = "reviewer"
        IMPORT = "import"

    class How(models.TextChoices):
        # The cell was labelled, or added, on its own.
        SINGLE = "single"
        # With its page, or as one of a selection.
        BATCH = "batch"

    reading = models.ForeignKey(Reading, models.CASCADE, related_name="labels", db_index=False)
    field = models.ForeignKey(Field, models.CASCADE, related_name="+")
    # An index into the analysis' cells, or "a" and some letters for a cell that was added.
    key = models.CharField(max_length=24)
    name = models.CharField(max_length=10, choices=Name)
    stage = models.CharField(max_length=12, choices=Stage, blank=True)
    # None keeps the model's box.
    box = models.JSONField(null=True)
    source = models.CharField(max_length=12, choices=Source)
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    # Confirmed as a parasite on its own, not as one of many.
    singly = models.BooleanField(default=False)
    # Empty for an imported label, a moved box, and a label stored by release 0.2.0 or earlier.
    how = models.CharField(max_length=6, choices=How, blank=True, db_default="")
    # How many suspects it stands for, where it was drawn at random. Set at signing.
    weight = models.FloatField(default=1, db_default=1)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["reading", "field", "key"], name="one_label_a_cell")
        ]

    def __str__(self) -> str:
        return f"Label {self.field_id}:{self.key}"


class Verdict(models.Model):
    """What a person said of a whole field in a reading. Access goes through the reading."""

    class Name(models.TextChoices):
        ACCEPTED = "accepted", _("Reviewed")
        CHECKED = "checked", _("All cells checked")
        REJECTED = "rejected", _("Rejected")

    reading = models.ForeignKey(Reading, models.CASCADE, related_name="verdicts", db_index=False)
    field = models.ForeignKey(Field, models.CASCADE, related_name="+")
    name = models.CharField(max_length=8, choices=Name)
    reason = models.CharField(max_length=12, choices=Rejection, blank=True)
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["reading", "field"], name="one_verdict_a_field")
        ]

    def __str__(self) -> str:
        return f"Verdict on field {self.field_id}"


class Edit(models.Model):
    """One action on an open reading, kept to undo it and to know it when it is sent again."""

    reading = models.ForeignKey(Reading, models.CASCADE, related_name="edits", db_index=False)
    key = models.CharField(max_length=64)
    author = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    # The cells that it changed, as "FIELD:KEY".
    cells = models.JSONField(default=list, db_default=[])
    # The change that reverses it. None once it is undone, and for an undo itself.
    reversal = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["reading", "key"], name="edit_once")]

    def __str__(self) -> str:
        return f"Edit {self.pk}"
