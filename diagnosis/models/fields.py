from collections.abc import Iterable
from functools import cached_property

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis.models.bundles import THIN_FILM, BundleVersion, SiteAdapter, adapter_name
from diagnosis.models.slides import Slide
from diagnosis.vision import analysis as vision
from labsite.access import SiteScoped
from labsite.models import User


class Rejection(models.TextChoices):
    FOCUS = "focus", _("Out of focus")
    LIGHT = "light", _("Too dark, bright or noisy")
    STAIN = "stain", _("Poor stain or debris")
    THICK = "thick", _("Cells overlap")
    NOT_SMEAR = "not_smear", _("Not a blood film")
    DUPLICATE = "duplicate", _("Same area as another field")
    NOT_ANALYSED = "not_analysed", _("Could not be analysed")
    OTHER = "other", _("Another reason")


class Field(SiteScoped):
    """One photo of one field of view."""

    class Status(models.TextChoices):
        QUEUED = "queued", _("Waiting")
        RUNNING = "running", _("Analysing")
        DONE = "done", _("Analysed")
        FAILED = "failed", _("Failed")

    WAITING = (Status.QUEUED, Status.RUNNING)

    class Priority(models.IntegerChoices):
        PATIENT = 0
        IMPORT = 1

    class Failure(models.TextChoices):
        FILE = "file", _("The stored photo could not be read.")
        BUNDLE = "bundle", _("The models could not be loaded. Tell your admin.")
        ERROR = "error", _("The analysis ended with an error each time it was tried.")
        KILLED = "killed", _("The worker stopped or ran out of time each time it tried this photo.")

    slide = models.ForeignKey(Slide, models.PROTECT, related_name="fields")
    number = models.PositiveIntegerField()
    film = models.CharField(max_length=8, default=THIN_FILM, db_default=THIN_FILM)
    # Said by the uploader or a reviewer. Otherwise the worker tells it from the picture.
    film_is_given = models.BooleanField(default=False, db_default=False)
    # Picked by a scan, and not taken by a person: dropped if it is poor, and deleted once spare.
    is_frame = models.BooleanField(default=False, db_default=False)
    # The id of a softer frame of the same place, which is dropped once this one proves sound.
    replaces = models.PositiveBigIntegerField(null=True)
    image = models.FileField(max_length=200)
    # Set when the whole photo was deleted to free disk space. Its preview and crops stay.
    photo_deleted_at = models.DateTimeField(null=True)
    image_sha256 = models.CharField(max_length=64, db_index=True)
    # Of the decoded pixels, so that renaming a file or stripping its tags makes no new photo.
    fingerprint = models.CharField(max_length=64)
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    uploaded_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    status = models.CharField(max_length=8, choices=Status, default=Status.QUEUED)
    priority = models.PositiveSmallIntegerField(
        choices=Priority, default=Priority.PATIENT, db_default=0
    )
    attempts = models.PositiveSmallIntegerField(default=0)
    claim = models.UUIDField(null=True)
    # When it may next be tried or, once running, when its worker last showed life.
    status_at = models.DateTimeField(default=timezone.now)
    failure = models.CharField(max_length=8, choices=Failure, blank=True)
    failure_detail = models.CharField(max_length=300, blank=True)

    # These two follow the signed reading. Until then, each reading has its own verdicts.
    rejection = models.CharField(max_length=12, choices=Rejection, blank=True)
    # The reading in which a reviewer checked the whole field: its labels may be trained on.
    checked_in = models.ForeignKey(
        "Reading", models.SET_NULL, null=True, related_name="+", db_index=False
    )

    class Meta:
        ordering = ["number", "id"]
        constraints = [
            models.UniqueConstraint(fields=["site", "fingerprint"], name="photo_once_a_site")
        ]
        indexes = [
            models.Index(fields=["status", "priority", "site", "status_at"], name="field_in_line"),
            models.Index(fields=["site", "created_at"], name="field_by_day"),
            models.Index(
                fields=["slide"], condition=~models.Q(rejection=""), name="field_rejected"
            ),
            models.Index(
                fields=["site"], condition=models.Q(checked_in__isnull=False), name="field_checked"
            ),
            # SQLite would take a whole index for a quick way to the unchecked ones, and read all.
            models.Index(
                fields=["checked_in"],
                condition=models.Q(checked_in__isnull=False),
                name="field_checked_in",
            ),
        ]

    def __str__(self) -> str:
        return f"Field {self.pk}"

    @property
    def is_waiting(self) -> bool:
        return self.status in self.WAITING


class UploadKey(SiteScoped):
    """An `Idempotency-Key`. Several can lead to one field, when a photo is sent again."""

    MAX_LENGTH = 255

    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    key = models.CharField(max_length=MAX_LENGTH)
    # Of the codes and the bytes, to tell a repeat from another upload under the same key.
    digest = models.CharField(max_length=64)
    field = models.ForeignKey(Field, models.CASCADE, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["site", "user", "key"], name="upload_key_unique")
        ]

    def __str__(self) -> str:
        return f"Upload key {self.pk}"


class Analysis(SiteScoped):
    """What the models said about a field. Labels lie over it and never alter it."""

    LABEL_COLUMN, SCORE_COLUMN = 4, 5

    field = models.OneToOneField(Field, models.CASCADE, related_name="analysis")
    bundle = models.ForeignKey(BundleVersion, models.PROTECT, related_name="analyses")
    adapter = models.ForeignKey(
        SiteAdapter, models.PROTECT, null=True, related_name="+", db_index=False
    )
    # The site's measured figure when it was made, or else the bundle's at an unseen lab.
    site_sensitivity = models.FloatField(null=True)
    # One row, not one for each cell: [x0, y0, x1, y1, label, p_infected, detector, classifier],
    # and then the suggestion where there is one.
    cells = models.JSONField()
    # What is wrong with the image.
    flags = models.JSONField(default=list)
    red_cells = models.PositiveIntegerField()
    # Only a thick film's are counted.
    white_cells = models.PositiveIntegerField(default=0, db_default=0)
    suspects = models.PositiveIntegerField()
    doubtful = models.PositiveIntegerField()
    # In a thick film, the scale of its tiles, in pixels. With 0 each is cut by its own box.
    white_cell_width = models.PositiveIntegerField(default=0, db_default=0)
    # A small copy of the photo, and pictures of the cells at the indices `tiled`: see `crops`.
    preview = models.FileField(max_length=200)
    tiles = models.FileField(max_length=200, blank=True)
    tiled = models.JSONField(default=list)
    seconds = models.FloatField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Analysis of field {self.field_id}"

    @property
    def adapter_name(self) -> str | None:
        return adapter_name(self.adapter_id) if self.adapter_id else None

    @property
    def sensitivity(self) -> float:
        """The share of parasites that a result may assume the models to suggest."""
        return self.site_sensitivity or self.bundle.sensitivity

    @staticmethod
    def pack(cell: vision.Cell) -> list[int | str | float]:
        scores = (round(float(s), 4) for s in (cell.detector_score, cell.classifier_score))
        suggested = [cell.suggestion] if cell.suggestion else []
        return [*map(int, cell.box), cell.label, float(cell.p_infected), *scores, *suggested]

    @staticmethod
    def read_rows(rows: Iterable[list]) -> tuple[vision.Cell, ...]:
        """Turn stored rows into cells."""
        return tuple(vision.Cell(tuple(row[:4]), *row[4:]) for row in rows)

    @cached_property
    def model_cells(self) -> tuple[vision.Cell, ...]:
        return self.read_rows(self.cells)

    def unpack(self) -> vision.Analysis:
        size = (self.field.width, self.field.height)
        bundle, flags = self.bundle, tuple(self.flags)
        return vision.Analysis(
            *size, bundle.name, self.model_cells, flags, bundle.film, self.white_cell_width
        )
