"""Which fields may be learnt from, and what reviewers decided in them.

Nothing is copied, so a field that is amended, rejected, moved or erased changes or leaves at once.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from enum import Enum, auto
from pathlib import PosixPath
from typing import Any, NamedTuple

from django.core.files.storage import default_storage
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce, Greatest
from PIL import Image

from continual.method.partial_labels import UNDECIDED, PartlyLabelledField
from continual.models import SitePolicy
from diagnosis import storage
from diagnosis.films import FILMS
from diagnosis.models import Analysis, Field, Label, Overlap, Patient, Reading, Slide
from diagnosis.models.bundles import THIN_FILM
from diagnosis.review import sharing
from diagnosis.review.state import CONFIRMING
from diagnosis.training.labels.fields import LabelledCell, LabelledField
from labsite.models import Site

Split = Patient.Split
NOT_TEST = (Split.TRAIN, Split.VALIDATION)
# A site learns from this many of its newest fields with parasites, and as many without. It bounds
# the time that learning takes and the photos that must be kept, and lets old stains fade out.
WINDOW = 300
# A long scan must not crowd out the other patients, by whom a model is judged. So each patient
# first gets this many places, if they are among the newest SEARCHED fields.
PLACES_A_PATIENT = 10
SEARCHED = 6000
# Going best first, a reviewer who has dismissed this many suspects has run out of parasites.
DISMISSALS_TO_RUN_OUT = 12


class Stopped(Enum):
    """Why a reviewer left some of a film's suspects unjudged."""

    # The weights of a random sample stand for them.
    SAMPLED = auto()
    # They lie below the point where the parasites ran out.
    RAN_OUT = auto()
    # As beside a count by eye. They may well be parasites.
    UNKNOWN = auto()


class Decision(NamedTuple):
    label_id: int
    box: list[int]
    name: str
    stage: str
    in_batch: bool
    # How many cells it stands for.
    weight: float = 1


class ReviewedField(NamedTuple):
    pk: int
    site_id: int
    patient_id: int
    reading_id: int
    # Every cell was looked at, so one with no decision is as the models called it.
    is_whole: bool
    decisions: list[Decision]
    # The models' other cells, as `Analysis.cells` rows.
    other_cells: list[list]
    image: str
    long_side: int
    film: str
    # The rows of the cells that an overlapping photo counts. They are in neither list above.
    shared_cells: Sequence[list] = ()
    stopped: Stopped = Stopped.UNKNOWN

    @property
    def parasites(self) -> list[Decision]:
        return [each for each in self.decisions if each.name == Label.Name.INFECTED]


class StoredPhoto(PosixPath):
    """A name in the storage. Reading it there spares a trainer copies of patients' photos."""

    def read_bytes(self) -> bytes:
        return storage.read(str(self))


def real_sites() -> QuerySet[Site]:
    return Site.objects.filter(is_demo=False).order_by("pk")


def training_sites() -> QuerySet[Site]:
    return real_sites().exclude(pk__in=SitePolicy.objects.filter(takes_part=False).values("site"))


def signed_fields(splits: Collection[str]) -> QuerySet[Any]:
    """Select the counted fields of signed and imported slides.

    `labels_in` is the reading that holds a field's labels: its whole check, or else the signed one.
    A scan's frames count only with a decision, or one slide would crowd out all the others.
    """
    fields = Field.objects.filter(
        Q(checked_in__isnull=False) | Q(status=Field.Status.DONE, slide__state=Slide.State.SIGNED),
        rejection="",
        slide__state__in=[Slide.State.SIGNED, Slide.State.IMPORTED],
        slide__patient__split__in=splits,
        slide__patient__identity__isnull=False,
    ).annotate(labels_in=Coalesce("checked_in", "slide__result__reading"))
    return fields.filter(Q(is_frame=False) | Q(checked_in__isnull=False) | Exists(_decisions()))


def window(
    site: Site, film: str = THIN_FILM, splits: Collection[str] = NOT_TEST, size: int | None = None
) -> list[int]:
    """List the ids of the fields that the site learns from."""
    positive = _has_parasite()
    newest = signed_fields(splits).filter(site=site, film=film).order_by("-created_at", "-pk")
    kinds = (newest.filter(kind) for kind in (positive, ~positive))
    return sorted(pk for fields in kinds for pk in _shared_out(fields, size or WINDOW))


def _shared_out(newest: QuerySet[Field], size: int) -> list[int]:
    """Take each patient's newest few fields. Their other fields fill the places that are left."""
    first, others, taken = list[int](), list[int](), Counter[int]()
    for pk, patient in newest.values_list("pk", "slide__patient")[:SEARCHED].iterator(size):
        taken[patient] += 1
        (first if taken[patient] <= PLACES_A_PATIENT else others).append(pk)
        if len(first) == size:
            break
    return (first + others)[:size]


def positive_patients(site: Site, film: str, since: datetime) -> int:
    """Count the patients with a confirmed parasite in a photo that came after `since`."""
    fields = signed_fields(NOT_TEST).filter(site=site, film=film, created_at__gt=since)
    return fields.filter(_has_parasite()).order_by().values("slide__patient").distinct().count()


def for_training(site: Site, film: str = THIN_FILM) -> QuerySet[Field]:
    """Select the training patients' fields that hold a decision, and all that were checked."""
    usable = Q(checked_in__isnull=False) | Q(Exists(_decisions()), pk__in=window(site, film))
    fields = signed_fields([Split.TRAIN]).filter(site=site, film=film, site__in=training_sites())
    return fields.filter(usable, photo_deleted_at=None).order_by("pk")


def photos_to_keep(site: Site) -> set[int]:
    """List the fields whose whole photos a run, a new bundle's adapter or a check would read."""
    offered = Field.objects.filter(site=site, full_check__isnull=False)
    windows = (window(site, film, each) for film in FILMS for each in (NOT_TEST, [Split.TEST]))
    return set(offered.values_list("pk", flat=True)).union(*windows)


def load(field_ids: Collection[int], splits: Collection[str] = NOT_TEST) -> list[ReviewedField]:
    """Read the fields' decisions in a few queries. Those that are no longer signed are left out."""
    rows = signed_fields(splits).filter(pk__in=field_ids).order_by("pk")
    fields = list(
        rows.values_list(
            "pk", "site", "slide__patient", "labels_in", "checked_in__kind", "analysis__cells",
            "image", Greatest("width", "height"), "film",
        )
    )  # fmt: skip
    labels = Label.objects.filter(reading__in={row[3] for row in fields}, source__in=CONFIRMING)
    by_field: dict[tuple[int, int], list[Any]] = defaultdict(list)
    by_film: dict[tuple[int, str], list[Any]] = defaultdict(list)
    for reading, field, film, *label in labels.order_by("pk").values_list(
        "reading", "field", "field__film", "pk", "key", "box", "name", "stage", "singly", "weight"
    ):
        by_field[reading, field].append(label)
        by_film[reading, film].append(label)
    stopped = {key: _why_stopped(each) for key, each in by_film.items()}
    left_out = _left_out({row[0]: row[3] for row in fields})
    found = []
    for pk, site, patient, reading, check_kind, cells, *photo in fields:
        # Imported labels are the whole truth, whatever the models later made of the field.
        proposed = [] if check_kind == Reading.Kind.IMPORT else cells or []
        others = {str(index): row for index, row in enumerate(proposed)}
        shared = [others.pop(key) for key in list(others) if key in left_out[pk]]
        decisions = []
        for label_id, key, box, name, stage, singly, weight in by_field[reading, pk]:
            if key in left_out[pk]:
                continue
            row: Any = others.pop(key, None)
            box = box or list(Analysis.read_rows([row])[0].box)
            in_batch = not (singly or check_kind)
            decisions.append(Decision(label_id, box, name, stage, in_batch, weight))
        rest = list(others.values())
        read = ReviewedField(pk, site, patient, reading, bool(check_kind), decisions, rest, *photo)
        why = stopped.get((reading, read.film), Stopped.UNKNOWN)
        found.append(read._replace(shared_cells=shared, stopped=why))
    return found


def _why_stopped(labels: list[Any]) -> Stopped:
    """Tell it from all of a film's labels, since a window may hold only some of its fields."""
    *_place, names, _stages, _singly, weights = zip(*labels, strict=True)
    if max(weights) > 1:
        return Stopped.SAMPLED
    dismissed = names.count(Label.Name.UNINFECTED) + names.count(Label.Name.ARTEFACT)
    return Stopped.RAN_OUT if dismissed >= DISMISSALS_TO_RUN_OUT else Stopped.UNKNOWN


def _left_out(reading_of: dict[int, int]) -> dict[int, sharing.LeftOut]:
    """Give what each field leaves out in its reading."""
    overlapping = set(Overlap.objects.filter(photo__in=reading_of).values_list("photo", flat=True))
    readings = Reading.objects.filter(pk__in={reading_of[pk] for pk in overlapping})
    shares = {each.pk: sharing.left_out(each) for each in readings.only("slide", "field_ids")}
    return {pk: shares.get(of, {}).get(pk, sharing.NOTHING) for pk, of in reading_of.items()}


def labelled(field: ReviewedField, *, trust_models: bool = False) -> LabelledField:
    """Convert a field for training, with its boxes on the stored photo, which may be smaller.

    A cell that nobody decided is UNDECIDED. With `trust_models`, it is as the models called it.
    """
    path = StoredPhoto(field.image)
    with default_storage.open(str(path)) as file, Image.open(file) as photo:
        scale = max(photo.size) / field.long_side  # Whichever way its EXIF turns it.
    known = field.is_whole or trust_models
    cells = [(each.box, each.name, each.stage) for each in field.decisions]
    for cell in Analysis.read_rows(field.other_cells):
        # A suspect that was left undecided, as beside a manual count, counts neither way.
        name = Label.Name.UNSURE.value if cell.label == Label.Name.INFECTED else cell.label
        # A thick film's white cells give its scale, and their count was signed.
        is_counted = field.film != THIN_FILM and name == Label.Name.WHITE_CELL
        cells.append((list(cell.box), name if known or is_counted else UNDECIDED, ""))
    for cell in Analysis.read_rows(field.shared_cells):
        # It was decided in another photo, if at all, so here it counts neither way.
        name = cell.label if cell.label == Label.Name.WHITE_CELL else Label.Name.UNSURE.value
        cells.append((list(cell.box), name, ""))
    scaled = (
        LabelledCell((x0 * scale, y0 * scale, x1 * scale, y1 * scale), name, stage)
        for (x0, y0, x1, y1), name, stage in cells
        if name != Label.Name.REMOVED
    )
    return (LabelledField if known else PartlyLabelledField)(
        path, str(field.patient_id), tuple(scaled)
    )


def _has_parasite() -> Exists:
    return Exists(_decisions().filter(name=Label.Name.INFECTED))


def _decisions() -> QuerySet[Label]:
    return Label.objects.filter(
        reading=OuterRef("labels_in"), field=OuterRef("pk"), source__in=CONFIRMING
    )
