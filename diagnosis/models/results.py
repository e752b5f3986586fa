from dataclasses import asdict, fields
from datetime import datetime
from typing import Any, Self
from zoneinfo import ZoneInfo

from django.db import models
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis import codes
from diagnosis.films import Conditions, Films, Finding, ThickCount, ThinCount, legacy
from diagnosis.films.thin import NOT_READ
from diagnosis.models.patients import Patient, PatientIdentity
from diagnosis.models.readings import Reading
from diagnosis.models.slides import Note, Slide, blinded
from labsite.access import SiteQuerySet, SiteScoped
from labsite.db.append_only import AppendOnly
from labsite.models import Role, User

# The model's field for each attribute of a `ThinCount`. Those that the slide has too are prefixed.
THIN_FIELDS = {each.name: each.name for each in fields(ThinCount)} | {
    name: f"thin_{name}"
    for name in ("outcome", "urgent", "per_ul", "per_ul_low", "per_ul_high", "inconclusive_because")
}


class Outcome(models.TextChoices):
    POSITIVE = "positive", _("Parasites seen")
    NONE_SEEN = "none_seen", _("No parasites seen")
    INCONCLUSIVE = "inconclusive", _("Inconclusive")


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

    # The whole slide's finding. The plain column names hold the thin film's figures, because
    # 0.2.0 signed those and signed rows are never rewritten.
    outcome = models.CharField(max_length=12, choices=Outcome, db_column="slide_outcome")
    urgent = models.BooleanField(db_column="slide_urgent")
    per_ul = models.PositiveBigIntegerField(null=True, db_column="slide_per_ul")
    inconclusive_because = models.CharField(
        max_length=24, blank=True, db_column="slide_inconclusive_because"
    )
    density_from = models.CharField(max_length=8, blank=True, db_default="")
    has_gametocytes = models.BooleanField(db_default=False)
    # Signed as not positive before the thick film decided results, though it showed parasites.
    reclassified = models.BooleanField(default=False, db_default=False)

    # The thick film: a `ThickCount`, and its outcome for queries. Empty if it was not read.
    thick = models.JSONField(null=True)
    thick_outcome = models.CharField(max_length=12, choices=Outcome, blank=True, db_default="")

    # The thin film: a `ThinCount`, with no red cells if it was not read.
    thin_outcome = models.CharField(max_length=12, choices=Outcome, db_column="outcome")
    red_cells = models.PositiveIntegerField()
    asexual = models.PositiveIntegerField()
    gametocytes = models.PositiveIntegerField()
    unsure = models.PositiveIntegerField()
    red_cells_per_ul = models.PositiveIntegerField()
    thin_urgent = models.BooleanField(db_column="urgent")
    percent = models.FloatField(null=True)
    percent_low = models.FloatField(null=True)
    percent_high = models.FloatField(null=True)
    thin_per_ul = models.PositiveIntegerField(null=True, db_column="per_ul")
    thin_per_ul_low = models.PositiveIntegerField(null=True, db_column="per_ul_low")
    thin_per_ul_high = models.PositiveIntegerField(null=True, db_column="per_ul_high")
    missed_per_ul = models.PositiveIntegerField(null=True)
    thin_inconclusive_because = models.CharField(
        max_length=24, blank=True, db_column="inconclusive_because"
    )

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
        thin, thick = finding.films.thin or NOT_READ, finding.films.thick
        return {
            "outcome": finding.outcome,
            "urgent": finding.urgent,
            "per_ul": finding.per_ul,
            "inconclusive_because": finding.inconclusive_because,
            "density_from": finding.density_from,
            "has_gametocytes": finding.has_gametocytes,
            "thick": asdict(thick) if thick else None,
            "thick_outcome": thick.outcome if thick else "",
            **{field: getattr(thin, name) for name, field in THIN_FIELDS.items()},
        }

    @property
    def finding(self) -> Finding:
        thin = ThinCount(**{name: getattr(self, field) for name, field in THIN_FIELDS.items()})
        return Finding(
            outcome=self.outcome,
            urgent=self.urgent,
            per_ul=self.per_ul,
            density_from=self.density_from,
            inconclusive_because=self.inconclusive_because,
            films=Films(
                thin if legacy.was_read(thin) else None,
                ThickCount(**self.thick) if self.thick else None,
            ),
        )

    @property
    def per_ul_low(self) -> int | None:
        return self.finding.per_ul_low

    @property
    def per_ul_high(self) -> int | None:
        return self.finding.per_ul_high

    @property
    def conditions(self) -> Conditions:
        """The limits and blood counts that this result was judged by."""
        known = {"red_cells_per_ul": self.red_cells_per_ul, **self.snapshot}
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


class DeliveryQuerySet(SiteQuerySet["Delivery"]):
    def visible_to(self, user: User) -> Self:
        return self.restrict(user).filter(~blinded(user, "result__slide__"))

    def to_call(self) -> Self:
        return self.filter(Delivery.TO_CALL)

    def to_deliver(self) -> Self:
        return self.filter(Delivery.TO_DELIVER)


class Delivery(SiteScoped):
    """Whether a result has reached the ward. Results from before 0.3.0 have no such row."""

    class CallReason(models.TextChoices):
        URGENT = "urgent", _("Urgent result")
        REVERSED = "reversed", _("The result has changed")
        VOID = "void", _("The result is void")

    TO_CALL = Q(closed=False, told_at=None) & ~Q(call_reason="")
    TO_DELIVER = Q(closed=False, delivered_at=None)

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
            models.Index(
                fields=["site"],
                condition=Q(closed=False, told_at=None) & ~Q(call_reason=""),
                name="delivery_to_call",
            ),
            models.Index(
                fields=["site"],
                condition=Q(closed=False, delivered_at=None),
                name="delivery_to_deliver",
            ),
        ]

    def __str__(self) -> str:
        return f"Delivery of result {self.result_id}"

    @property
    def needs_call(self) -> bool:
        return bool(self.call_reason) and self.told_at is None and not self.closed
