from dataclasses import fields
from datetime import datetime
from functools import cached_property
from typing import Any, Self
from zoneinfo import ZoneInfo

from django.db import models
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis import codes
from diagnosis.films import Conditions, Finding, Opinion
from diagnosis.models.patients import Patient, PatientIdentity
from diagnosis.models.readings import Reading
from diagnosis.models.slides import Note, Slide, blinded
from labsite.access import SiteQuerySet, SiteScoped
from labsite.db.append_only import AppendOnly
from labsite.models import Role, User


class Outcome(models.TextChoices):
    POSITIVE = "positive", _("Parasites seen")
    NONE_SEEN = "none_seen", _("No parasites seen")
    INCONCLUSIVE = "inconclusive", _("Inconclusive")


class RapidOutcome(models.TextChoices):
    """Of a rapid test that is reported alone."""

    REACTIVE = "reactive", _("Rapid test reactive")
    NOT_REACTIVE = "not_reactive", _("Rapid test not reactive")
    INVALID = "invalid", _("Rapid test invalid")


RESULT_OUTCOMES = [*Outcome.choices, *RapidOutcome.choices]


class ResultQuerySet(SiteQuerySet["Result"]):
    def visible_to(self, user: User, role: Role = Role.MICROSCOPIST) -> Self:
        """Use this wherever a result is shown: `restrict` alone would unblind a reader."""
        return self.restrict(user, role).filter(~blinded(user, "slide__"))

    def released_to(self, user: User) -> Self:
        """The same, for the pages that the ward's staff may open too."""
        return self.visible_to(user, Role.CLINICIAN)

    def current(self) -> Self:
        """Each slide's latest signed result."""
        return self.filter(slide__result=F("pk"))

    def standing(self) -> Self:
        """The one version of each slide to act on, which may be preliminary or void."""
        later = Result.objects.filter(slide=OuterRef("slide"), version__gt=OuterRef("version"))
        is_signed = Q(slide__state=Slide.State.SIGNED)
        return self.filter((is_signed & Q(slide__result=F("pk"))) | (~is_signed & ~Exists(later)))

    def for_printing(self) -> Self:
        """With all that a result's page or PDF reads."""
        related = ("site", "slide", "subject", "note", "comment", "reverses")
        return self.select_related(*related).prefetch_related("slide__results")


class Result(SiteScoped, AppendOnly):
    """What a person signed. The database refuses to change or delete it.

    The one exception is the request's free text in the snapshot, which erasure blanks.
    """

    class Status(models.TextChoices):
        PRELIMINARY = "preliminary", _("Preliminary")
        FINAL = "final", _("Final")
        AMENDED = "amended", _("Amended")
        # Takes back all earlier versions, which were filed under the wrong patient.
        VOID = "void", _("Void")

    slide = models.ForeignKey(Slide, models.PROTECT, related_name="results")
    patient = models.ForeignKey(Patient, models.PROTECT, related_name="results")
    version = models.PositiveIntegerField()
    status = models.CharField(max_length=12, choices=Status)
    reading = models.ForeignKey(Reading, models.PROTECT, related_name="results")
    signer = models.ForeignKey(User, models.PROTECT, related_name="+")
    # The second reader, where the two agreed.
    cosigner = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    signed_at = models.DateTimeField(default=timezone.now)
    # Who was told of a preliminary result, or why it was amended or voided.
    note = models.ForeignKey(Note, models.PROTECT, null=True, related_name="+")
    comment = models.ForeignKey(Note, models.PROTECT, null=True, related_name="+")
    # The version that stood until this one, if one of the two is positive and the other is not.
    reverses = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")

    # A `films.Finding` as a dict. Read it through `finding`.
    figures = models.JSONField()
    # Copies of some of its figures, for queries. A film that was not read has no outcome.
    outcome = models.CharField(max_length=12, choices=RESULT_OUTCOMES, db_column="slide_outcome")
    urgent = models.BooleanField(db_column="slide_urgent")
    per_ul = models.PositiveBigIntegerField(null=True, db_column="slide_per_ul")
    has_gametocytes = models.BooleanField(db_default=False)
    thick_outcome = models.CharField(max_length=12, choices=Outcome, blank=True, db_default="")
    thin_outcome = models.CharField(max_length=12, choices=Outcome, blank=True, db_column="outcome")
    # Signed by the thin film alone, before the thick film's parasites changed its figures.
    reclassified = models.BooleanField(default=False, db_default=False)

    species = models.JSONField(default=list)
    # A `results.snapshot.Snapshot`.
    snapshot = models.JSONField()
    # A `results.snapshot.Printed`: the signers' names and the lab's details at signing.
    printed = models.JSONField(default=dict)

    objects = ResultQuerySet.as_manager()  # type: ignore[misc]

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["slide", "version"], name="result_version_unique")
        ]
        indexes = [
            models.Index(fields=["site", "signed_at", "status", "slide"], name="result_by_day"),
            models.Index(fields=["site", "outcome", "urgent", "id"], name="result_by_outcome"),
            models.Index(
                fields=["site"], condition=Q(reclassified=True), name="result_reclassified"
            ),
        ]

    def __str__(self) -> str:
        return f"Result {self.pk}"

    @staticmethod
    def columns(finding: Finding) -> dict[str, Any]:
        """The values of the fields that store a finding."""
        thin, thick = finding.films.thin, finding.films.thick
        return {
            "figures": finding.as_dict(),
            "outcome": finding.outcome,
            "urgent": finding.urgent,
            "per_ul": finding.per_ul,
            "has_gametocytes": finding.has_gametocytes,
            "thick_outcome": thick.outcome if thick else "",
            "thin_outcome": thin.outcome if thin else "",
        }

    @cached_property
    def finding(self) -> Finding:
        return Finding.from_dict(self.figures)

    @property
    def is_rapid_test(self) -> bool:
        """It reports a rapid test alone."""
        return self.outcome in RapidOutcome.values

    @property
    def is_from_paper(self) -> bool:
        """It was entered later, and `signed_at` is the day on which it was read, with no time."""
        return "entered_by" in self.printed

    @property
    def comments(self) -> str:
        """The signer's comment, and then those of the other readers."""
        ids = [each["comment"] for each in self.snapshot.get("other_readers", [])]
        notes = [self.comment, *Note.objects.filter(pk__in=filter(None, ids)).order_by("pk")]
        return " · ".join(dict.fromkeys(note.text for note in notes if note and note.text))

    @property
    def opinion(self) -> Opinion:
        return Opinion(self.finding, self.species, self.signer_id)

    @property
    def conditions(self) -> Conditions:
        """The limits and blood counts that this result was judged by."""
        thin = self.finding.films.thin
        known = {"red_cells_per_ul": thin and thin.red_cells_per_ul, **self.snapshot}
        return Conditions(**{f.name: known[f.name] for f in fields(Conditions) if f.name in known})

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.printed["time_zone"])

    @property
    def collected_at(self) -> datetime | None:
        moment = self.snapshot["collected_at"]
        return datetime.fromisoformat(moment) if moment else None


class ResultSubject(SiteScoped):
    """The patient as a result names them. Later edits leave it alone, and erasure deletes it."""

    COPIED = ("name", "sex", "born_on", "born_on_is_estimate", "age_unit")

    result = models.OneToOneField(Result, models.CASCADE, related_name="subject")
    identity = models.ForeignKey(PatientIdentity, models.CASCADE, related_name="+")
    patient_code = models.CharField(max_length=codes.MAX_LENGTH)
    slide_code = models.CharField(max_length=codes.MAX_LENGTH)
    name = models.CharField(max_length=200, blank=True)
    sex = models.CharField(max_length=6, choices=PatientIdentity.Sex, blank=True)
    born_on = models.DateField(null=True)
    born_on_is_estimate = models.BooleanField(default=False)
    age_unit = models.CharField(max_length=6, choices=PatientIdentity.AgeUnit, blank=True)

    def __str__(self) -> str:
        return f"Subject of result {self.result_id}"

    def age(self) -> str:
        """In words, on the day of the smear. Empty when unknown."""
        result = self.result
        day = timezone.localdate(result.collected_at or result.slide.created_at, result.zone)
        return PatientIdentity(**{name: getattr(self, name) for name in self.COPIED}).age_on(day)


TO_CALL = Q(closed=False, told_at=None) & ~Q(call_reason="")
TO_DELIVER = Q(closed=False, delivered_at=None)


class DeliveryQuerySet(SiteQuerySet["Delivery"]):
    def visible_to(self, user: User) -> Self:
        return self.restrict(user).filter(~blinded(user, "result__slide__"))

    def to_call(self) -> Self:
        return self.filter(TO_CALL)

    def to_deliver(self) -> Self:
        return self.filter(TO_DELIVER)


class Delivery(SiteScoped):
    """Whether a result has reached the ward. Results from before 0.3.0 have no such row."""

    class CallReason(models.TextChoices):
        URGENT = "urgent", _("Urgent result")
        REVERSED = "reversed", _("The result has changed")
        VOID = "void", _("The result is void")
        NOT_URGENT = "not_urgent", _("No longer urgent")
        SPECIES = "species", _("The species has changed")
        PERSISTING = "persisting", _("Still positive on day 3 or later")

    result = models.OneToOneField(Result, models.PROTECT, related_name="delivery")
    # Why someone must be told at once. Empty if the printed result is enough.
    call_reason = models.CharField(max_length=10, choices=CallReason, blank=True)
    # Its author is who told them.
    told = models.ForeignKey(Note, models.PROTECT, null=True, related_name="+")
    told_at = models.DateTimeField(null=True)
    delivered_at = models.DateTimeField(null=True)
    delivered_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    # Nothing more is owed: a later version replaced the result, or its patient was erased.
    closed = models.BooleanField(default=False)

    objects = DeliveryQuerySet.as_manager()  # type: ignore[misc]

    class Meta:
        indexes = [
            models.Index(fields=["site"], condition=TO_CALL, name="delivery_to_call"),
            models.Index(fields=["site"], condition=TO_DELIVER, name="delivery_to_deliver"),
        ]

    def __str__(self) -> str:
        return f"Delivery of result {self.result_id}"

    @property
    def needs_call(self) -> bool:
        return bool(self.call_reason) and self.told_at is None and not self.closed
