from datetime import datetime, timedelta
from typing import Self

from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis import codes
from diagnosis.models.patients import Patient, PatientIdentity
from labsite.access import SiteQuerySet, SiteScoped, memberships
from labsite.models import Role, User

LONGEST_LEASE = timedelta(minutes=6)
MAX_SEARCH_LENGTH = 200


def blinded(user: User, through: str = "") -> Q:
    """Matches where others' findings must be kept from `user`, who reads or may read blind.

    `through` is the path from the filtered model to its slide, such as "slide__".
    """
    from diagnosis.models.readings import Reading  # Readings point to slides.

    blind = Reading.objects.filter(reader=user, kind__in=Reading.BLIND, finished_at=None)
    reads_blind = Q(**{f"{through}pk__in": blind.values("slide")})
    of_slide = Reading.objects.filter(slide=OuterRef(f"{through}pk"))
    # No reading is of a later round. Given "=", PostgreSQL would gather all that `user` ever read.
    has_read = of_slide.filter(
        Q(finished_by=user) | Q(viewers=user), round__gte=OuterRef(f"{through}round")
    )
    awaits_reader = Q(
        **{
            f"{through}state__in": [Slide.State.SECOND, Slide.State.THIRD],
            f"{through}site__in": memberships(user, Role.REVIEWER).values("site"),
        }
    )
    return reads_blind | (awaits_reader & ~Q(Exists(has_read)))


def cross_checking(user: User, through: str = "") -> Q:
    """Matches the slides of `user`'s unfinished cross-checks. `through` is as for `blinded`."""
    from diagnosis.models.readings import Reading

    checks = Reading.objects.filter(reader=user, kind=Reading.Kind.CROSS_CHECK, finished_at=None)
    return Q(**{f"{through}pk__in": checks.values("slide")})


def hiding_model(through: str = "") -> Q:
    """Matches the slides for which `Slide.hides_model` holds. `through` is as for `blinded`."""
    return Q(**{f"{through}study__isnull": False, f"{through}result__isnull": True})


class SlideQuerySet(SiteQuerySet["Slide"]):
    def visible_to(self, user: User) -> Self:
        """The slides that `user` may find and open: not one that they are cross-checking."""
        return self.restrict(user).exclude(cross_checking(user))

    def in_queue(self) -> Self:
        return self.filter(state__in=Slide.QUEUED)

    def clinical(self) -> Self:
        """Without imported training sets and cancelled slides: what a lab's figures count."""
        return self.exclude(state__in=[Slide.State.IMPORTED, *Slide.CANCELLED])

    def search(self, text: str, user: User) -> Self:
        """By a part of the slide's or its patient's code. Only `user`'s sites are gone through."""
        key = codes.key(text)
        if len(text) > MAX_SEARCH_LENGTH or not key.isprintable():
            return self.none()
        patients = PatientIdentity.objects.restrict(user).filter(code_key__contains=key)
        has_patient = Exists(patients.filter(patient=OuterRef("patient")))
        return self.filter(Q(code_key__contains=key) | has_patient)

    def locked(self, pk: int) -> "Slide":
        """Every change to a slide, its fields or its readings starts by taking this lock."""
        return self.select_for_update(of=["self"], no_key=True).select_related("site").get(pk=pk)


class Slide(SiteScoped):
    class State(models.TextChoices):
        # `diagnosis.lifecycle` has the transitions. Open with a `result` is an amendment.
        OPEN = "open", _("To review")
        SECOND = "second", _("Awaits a second reader")
        THIRD = "third", _("Awaits a third reader")
        SIGNED = "signed", _("Signed")
        WITHDRAWN = "withdrawn", _("Withdrawn")
        VOID = "void", _("Void")
        IMPORTED = "imported", _("Imported")

    QUEUED = (State.OPEN, State.SECOND, State.THIRD)
    # These have no result, and await none.
    CANCELLED = (State.WITHDRAWN, State.VOID)

    # Put before a void slide's `code_key`, to free its code. No typed code has capitals in its key.
    VOID_KEY = "VOID-"

    class AmendmentCause(models.TextChoices):
        FIELD_ADDED = "field_added", _("A field arrived after signing")
        FIELD_MOVED = "field_moved", _("A field was moved away after signing")
        DETAILS = "details", _("The request or another test changed after signing")
        CHECK = "check", _("A later check disagreed")
        REQUESTED = "requested", _("A reviewer reopened it")

    class RapidTest(models.TextChoices):
        FALCIPARUM = "falciparum", _("Reactive: P. falciparum")
        OTHER = "other", _("Reactive: another species")
        BOTH = "both", _("Reactive: P. falciparum or mixed")
        NOT_REACTIVE = "not_reactive", _("Not reactive")
        INVALID = "invalid", _("Invalid")

    REACTIVE = (RapidTest.FALCIPARUM, RapidTest.OTHER, RapidTest.BOTH)

    class Setting(models.TextChoices):
        OUTPATIENT = "outpatient", _("Outpatient")
        WARD = "ward", _("On a ward")

    class Priority(models.TextChoices):
        """What the requester asked for. A result is urgent by its density alone."""

        ROUTINE = "routine", _("Routine")
        URGENT = "urgent", _("Urgent")

    class Case(models.TextChoices):
        NEW = "new", _("New case")
        FOLLOW_UP = "follow_up", _("Follow-up")

    # Free text, or telling of the person: set back to their defaults when a patient is erased.
    ERASABLE = ("requester", "ward", "order_number", "pregnant")

    patient = models.ForeignKey(Patient, models.PROTECT, related_name="slides")
    code = models.CharField(_("slide code"), max_length=codes.MAX_LENGTH)
    code_key = models.CharField(max_length=codes.MAX_KEY_LENGTH, editable=False)
    created_at = models.DateTimeField(default=timezone.now)

    # Entered by hand, through `intake.details`. Empty or null is "not stated".
    requester = models.CharField(_("requester"), max_length=120, blank=True)
    setting = models.CharField(
        _("ward or outpatient"),
        max_length=10,
        choices=Setting,
        blank=True,
        default="",
        db_default="",
    )
    ward = models.CharField(_("ward"), max_length=60, blank=True, default="", db_default="")
    order_number = models.CharField(
        _("order number"), max_length=codes.MAX_LENGTH, blank=True, default="", db_default=""
    )
    priority = models.CharField(
        _("priority"), max_length=7, choices=Priority, default="routine", db_default="routine"
    )
    case = models.CharField(
        _("new case or follow-up"),
        max_length=9,
        choices=Case,
        blank=True,
        default="",
        db_default="",
    )
    pregnant = models.BooleanField(_("pregnant"), null=True, blank=True)
    collected_at = models.DateTimeField(_("collection time"), null=True, blank=True)
    rapid_test = models.CharField(_("rapid test"), max_length=12, choices=RapidTest, blank=True)
    red_cells_per_ul = models.PositiveIntegerField(
        _("measured red cells per µL"), null=True, blank=True
    )
    white_cells_per_ul = models.PositiveIntegerField(
        _("measured white cells per µL"), null=True, blank=True
    )

    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    # Reopening a slide starts a new round of readings, and leaves the earlier ones as they were.
    round = models.PositiveIntegerField(default=1)
    # Goes up when anything but a label changes what a signature would cover.
    revision = models.PositiveIntegerField(default=0)
    # The latest signed result, never a preliminary one.
    result = models.ForeignKey("Result", models.PROTECT, null=True, related_name="+")
    amendment_cause = models.CharField(max_length=12, choices=AmendmentCause, blank=True)
    # The one that was running when the slide was registered.
    study = models.ForeignKey(
        "BlindStudy", models.PROTECT, null=True, editable=False, related_name="slides"
    )
    # A microscopist has done their part.
    handed_over = models.BooleanField(default=False)
    # What people have counted so far is above the urgent limit.
    counted_urgent = models.BooleanField(default=False, db_default=False)
    lease_holder = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    lease_expires_at = models.DateTimeField(null=True)

    # How many frames of its scans were deleted for a fault.
    frames_dropped = models.PositiveIntegerField(default=0, db_default=0)

    # The models' view of the slide, kept by `rounds.recount` so the queue reads one table.
    last_field_number = models.PositiveIntegerField(default=0)
    fields_total = models.PositiveIntegerField(default=0)
    fields_waiting = models.PositiveIntegerField(default=0)
    fields_failed = models.PositiveIntegerField(default=0)
    fields_flagged = models.PositiveIntegerField(default=0)
    red_cells = models.PositiveIntegerField(default=0)
    suspects = models.PositiveIntegerField(default=0)
    suspected_percent = models.FloatField(default=0)
    waiting_since = models.DateTimeField(default=timezone.now)
    # `waiting_since`, brought forward by doubt.
    due_at = models.DateTimeField(default=timezone.now)

    objects = SlideQuerySet.as_manager()  # type: ignore[misc]

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["site", "code_key"], name="slide_code_unique")
        ]
        indexes = [
            models.Index(fields=["site", "state", "due_at"], name="slide_queue"),
            # With all that listing, counting and searching a site's slides have to read.
            models.Index(
                fields=["site", "-created_at", "-id", "state", "result", "patient", "code_key"],
                name="slide_by_day",
            ),
        ]

    def __str__(self) -> str:
        return f"Slide {self.pk}"

    @property
    def is_leased(self) -> bool:
        """A lease that ends too far ahead was taken under a wrong clock, and does not hold."""
        now, ends = timezone.now(), self.lease_expires_at
        return ends is not None and now < ends <= now + LONGEST_LEASE

    @property
    def is_closed(self) -> bool:
        """Someone has signed a reading of this round, so another photo would reopen the slide."""
        return self.state in (self.State.SECOND, self.State.THIRD, self.State.SIGNED)

    @property
    def is_void(self) -> bool:
        """Its result was voided, and its code is free for another slide."""
        return self.state == self.State.VOID

    @property
    def is_rapid_test(self) -> bool:
        """It was reported as a rapid test alone, and no film awaits reading."""
        return self.state == self.State.SIGNED and bool(self.result and self.result.is_rapid_test)

    @property
    def taken_at(self) -> datetime:
        return self.collected_at or self.created_at

    @property
    def awaits_amendment(self) -> bool:
        return self.result_id is not None and self.state in self.QUEUED

    @property
    def hides_model(self) -> bool:
        """In a blind study, nobody sees what the models made of a slide until it is signed."""
        return self.study_id is not None and self.result_id is None

    def is_blinded_for(self, user: User) -> bool:
        return Slide.objects.filter(blinded(user), pk=self.pk).exists()


class Note(SiteScoped):
    """Free text, which may name the patient: results and the audit trail only point to it."""

    class Kind(models.TextChoices):
        AMENDMENT = "amendment", _("Reason for the amendment")
        TOLD = "told", _("Who was told")
        MOVED = "moved", _("Reason for the move")
        WITHDRAWN = "withdrawn", _("Reason for withdrawing")
        VOIDED = "voided", _("Reason for voiding")
        COMMENT = "comment", _("Comment")
        REFERRAL = "referral", _("Reason for the referral")

    MAX_LENGTH = 300

    slide = models.ForeignKey(Slide, models.PROTECT, related_name="notes")
    kind = models.CharField(max_length=10, choices=Kind)
    text = models.CharField(max_length=MAX_LENGTH, blank=True)
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Note {self.pk}"
