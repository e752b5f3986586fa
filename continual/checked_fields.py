"""The one place that says which fields may train, calibrate, judge and test a bundle.

Nothing is copied, so a field that is amended, rejected, moved or erased changes or leaves at once.
"""

from pathlib import PosixPath

from django.core.files.storage import default_storage
from django.db.models import Q, QuerySet
from PIL import Image

from continual.models import SitePolicy
from diagnosis import storage
from diagnosis.models import Field, Patient, Slide
from diagnosis.review.state import checked_cells
from diagnosis.training.labels.fields import LabelledCell, LabelledField
from labsite.models import Site

# For each site and split, the newest. It bounds the time that a run spends scoring.
MOST_HELD_OUT = 400


class StoredPhoto(PosixPath):
    """A name in the storage. Reading it there spares a trainer copies of patients' photos."""

    def read_bytes(self) -> bytes:
        return storage.read(str(self))


def real_sites() -> QuerySet[Site]:
    return Site.objects.filter(is_demo=False).order_by("pk")


def training_sites() -> QuerySet[Site]:
    return real_sites().exclude(pk__in=SitePolicy.objects.filter(takes_part=False).values("site"))


def for_training() -> QuerySet[Field]:
    return _checked(Patient.Split.TRAIN).filter(site__in=training_sites())


def held_out(site: Site, split: Patient.Split) -> list[Field]:
    """Drawn at random or imported. A field picked for a bundle's doubt would favour any other."""
    fair = Q(full_check__at_random=True) | Q(slide__state=Slide.State.IMPORTED)
    return list(_checked(split).filter(fair, site=site).order_by("-pk")[:MOST_HELD_OUT])


def labelled(field: Field) -> LabelledField:
    """With its boxes on the stored photo, which is smaller than a huge original."""
    path = StoredPhoto(field.image.name or "")
    with default_storage.open(str(path)) as file, Image.open(file) as photo:
        scale = photo.width / field.width
    cells = []
    for cell in checked_cells(field) or ():
        x0, y0, x1, y1 = (value * scale for value in cell.box)
        cells.append(LabelledCell((x0, y0, x1, y1), cell.name, cell.stage))
    return LabelledField(path, str(field.slide.patient_id), tuple(cells))


def _checked(split: Patient.Split) -> QuerySet[Field]:
    return (
        Field.objects.filter(
            site__is_demo=False,
            checked_in__isnull=False,
            rejection="",
            slide__state__in=[Slide.State.SIGNED, Slide.State.IMPORTED],
            slide__patient__split=split,
            slide__patient__identity__isnull=False,
        )
        .select_related("slide")
        .order_by("pk")
    )
