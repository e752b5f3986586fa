"""How much room is left for photos, and when it will be used up."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from django.conf import settings
from django.core.files.storage import default_storage
from django.db.models import Min
from django.utils import timezone

from diagnosis.models import Field
from labsite import disk_space
from labsite.models import Site

WINDOW = timedelta(days=30)
SOON, HORIZON = timedelta(days=30), timedelta(days=3653)
SAMPLE = 20
# A field's rows in the database, and in each of the daily backups.
DATABASE_BYTES_PER_FIELD = 60_000


@dataclass(frozen=True)
class Disk:
    free_bytes: int
    total_bytes: int
    # None when it is not known: no photo came lately, or photos go to a bucket.
    bytes_per_day: float | None

    @property
    def days_left(self) -> float | None:
        return self.free_bytes / self.bytes_per_day if self.bytes_per_day else None

    @property
    def full_on(self) -> date | None:
        """None if that is unknown, or over ten years away."""
        days = self.days_left
        if days is None or days > HORIZON.days:
            return None
        return timezone.localdate() + timedelta(days=days)

    @property
    def is_low(self) -> bool:
        days = self.days_left
        return disk_space.state() != "ok" or (days is not None and days < SOON.days)


def inspect() -> Disk:
    # The photos, which are what fills a disk, may have one of their own.
    folder = settings.MEDIA_ROOT if settings.MEDIA_ROOT.is_dir() else settings.SMEARLAB_HOME
    usage = shutil.disk_usage(folder)
    return Disk(usage.free, usage.total, None if settings.SMEARLAB_S3_URL else _bytes_per_day())


def _bytes_per_day() -> float | None:
    """The pace of the last 30 days. Imported sets come once, and so do not count.

    A site that deletes old photos stops adding to the disk once its oldest reach that age.
    """
    now = timezone.now()
    sizes, total = _mean_sizes(), 0.0
    if sizes is None:
        return None
    photo, rest = sizes
    for site in Site.objects.filter(is_demo=False):
        fields = Field.objects.filter(site=site)
        recent = fields.filter(created_at__range=(now - WINDOW, now)).exclude(
            priority=Field.Priority.IMPORT
        )
        if not (count := recent.count()):
            continue
        age = now - fields.aggregate(first=Min("created_at"))["first"]
        deletes = site.keep_photos_days is not None and age.days >= site.keep_photos_days
        days = min(max(age / timedelta(days=1), 1), WINDOW.days)
        total += count / days * (rest if deletes else photo + rest)
    return total or None


def _mean_sizes() -> tuple[float, float] | None:
    """The bytes of a recent field's whole photo, and of all else that is kept for it."""
    newest = Field.objects.filter(priority=Field.Priority.PATIENT, site__is_demo=False).order_by(
        "-pk"
    )
    sizes = []
    for image, *others in newest.values_list("image", "analysis__preview", "analysis__tiles")[
        :SAMPLE
    ]:
        with suppress(OSError):
            if image:
                rest = sum(default_storage.size(name) for name in others if name)
                sizes.append((default_storage.size(image), rest + DATABASE_BYTES_PER_FIELD))
    if not sizes:
        return None
    return sum(each[0] for each in sizes) / len(sizes), sum(each[1] for each in sizes) / len(sizes)
