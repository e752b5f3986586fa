from datetime import datetime, timedelta
from typing import Self

from django.conf import settings
from django.db import models
from django.utils import timezone

from labsite import clock

# How old the newest copy on another disk may be. Many labs carry a USB disk in once a week.
ELSEWHERE_PERIOD = timedelta(days=8)


class BackupQuerySet(models.QuerySet["Backup"]):
    def not_dated_ahead(self) -> Self:
        """Leave out those dated in the future by a wrong clock, whose age is unknown."""
        return self.filter(started_at__lte=timezone.now() + clock.SLACK)

    def usable(self) -> Self:
        return self.not_dated_ahead().filter(is_saved=True, holds_erased=False)

    def younger_than(self, age: timedelta) -> Self:
        return self.not_dated_ahead().filter(started_at__gt=timezone.now() - age)


class Backup(models.Model):
    """One attempt to back the whole server up. One that was killed never finishes."""

    folder = models.TextField()
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    is_saved = models.BooleanField(default=False)
    # A saved backup has one too, if some of the server's files were missing or altered.
    error = models.TextField(blank=True)
    # False for the daily backup of the database alone.
    has_files = models.BooleanField(default=True, db_default=True)
    # On the same disk as the home, so lost with it. None if that was not recorded.
    shares_disk = models.BooleanField(null=True)
    # A daily backup from before an erasure, whose folder has yet to be deleted.
    holds_erased = models.BooleanField(default=False, db_default=False)

    objects = BackupQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Backup {self.pk}"

    @classmethod
    def last_good(cls) -> datetime | None:
        """The moment that the latest saved backup shows."""
        saved = cls.objects.usable().order_by("pk").last()
        return saved.started_at if saved else None

    @classmethod
    def last_elsewhere(cls) -> datetime | None:
        """When the latest backup began that would survive the loss of the server's disk."""
        saved = cls.objects.usable().filter(has_files=True, shares_disk=False).order_by("pk").last()
        return saved.started_at if saved else None

    @classmethod
    def is_overdue(cls) -> bool:
        """Whether no backup is recent. One turn may be missed, as one may be in progress."""
        allowed = 2 * timedelta(hours=settings.SMEARLAB_BACKUP_HOURS)
        return not cls.objects.usable().younger_than(allowed).exists()

    @classmethod
    def is_overdue_elsewhere(cls) -> bool:
        last = cls.last_elsewhere()
        return last is None or timezone.now() - last > ELSEWHERE_PERIOD

    @classmethod
    def last_failure(cls) -> str:
        """What went wrong in the latest attempt to finish. Empty if nothing did.

        A daily backup that succeeds does not hide a full one that keeps failing.
        """
        finished = cls.objects.exclude(finished_at=None).filter(holds_erased=False).order_by("pk")
        latest = (finished.filter(has_files=has_files).last() for has_files in (True, False))
        return next((each.error for each in latest if each and each.error), "")


class BackupRequest(models.Model):
    """“Back up now” was pressed. The backup into this folder deletes the row when it starts."""

    folder = models.TextField(unique=True)

    def __str__(self) -> str:
        return self.folder
