"""Exporting a site's labelled fields, with nothing that says whose they are."""

import hashlib
import tempfile
from contextlib import suppress
from pathlib import Path

from django.db.models import Exists, OuterRef, Q
from django.utils.crypto import salted_hmac
from tqdm import tqdm

from diagnosis import storage
from diagnosis.datasets.label_boxes import whole_box
from diagnosis.exceptions import Refused
from diagnosis.models import Field, Label, Slide
from diagnosis.review.state import CONFIRMING, REMOVED, UNSURE, ReadCell, ReviewState, checked_cells
from diagnosis.training.labels.fields import LabelledCell
from diagnosis.training.labels.frames import read_frame
from diagnosis.training.labels.layout import absolute
from diagnosis.training.labels.writing import PARTS, WRITERS, WrittenField
from diagnosis.vision.images import upright_copy
from labsite import audit
from labsite.models import Site


def export_labels(
    site: Site, folder: Path, format: str, film: str = "", *, partial: bool = True
) -> list[WrittenField]:
    """Fill a new folder, whole or not at all. `film` is needed if the site has both.

    `partial` adds the signed fields in which a reviewer decided only some cells.
    """
    if site.is_demo:
        raise Refused("demo", "A demo site's fields are drawn, and are not exported.")
    folder = absolute(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refused("not_empty", f"{folder} is not an empty folder. Give a new one.")
    wanted = Q(checked_in__isnull=False)
    if partial:
        decided = Label.objects.filter(
            field=OuterRef("pk"), reading=OuterRef("slide__result__reading"), source__in=CONFIRMING
        )
        wanted |= Q(Exists(decided), slide__state=Slide.State.SIGNED, photo_deleted_at=None)
    labelled = Field.objects.filter(
        wanted, site=site, rejection="", slide__patient__identity__isnull=False
    ).select_related("slide__patient", "checked_in__slide")
    if film:
        labelled = labelled.filter(film=film)
    elif len(set(labelled.values_list("film", flat=True))) > 1:
        raise Refused("film", "The site has labelled fields of both films. Choose one with --film.")
    # In order of their names, so that not even the files' times tell the order of visits.
    fields = sorted(labelled, key=_name)
    if not fields:
        raise Refused("nothing_checked", "The site has no labelled field to export.")

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=folder.parent) as scratch:
        draft = Path(scratch, "set")
        written = [_copy(field, draft) for field in tqdm(fields, leave=False, disable=None)]
        WRITERS[format](draft, written)
        after = {"format": format, "fields": len(written)}
        audit.record("labels.exported", site, site=site, actor=None, after=after)
        draft.replace(folder)
    return written


def _pseudonym(kind: str, pk: int) -> str:
    """Make a name that is the same in each export, and meaningless without the secret key."""
    return salted_hmac(f"label-export-{kind}", str(pk), algorithm="sha256").hexdigest()[:12]


def _patient(field: Field) -> str:
    return f"patient-{_pseudonym('patient', field.slide.patient_id)}"


def _name(field: Field) -> str:
    return f"{_patient(field)}_{_pseudonym('field', field.pk)}"


def _copy(field: Field, folder: Path) -> WrittenField:
    jpeg = b""
    with suppress(FileNotFoundError):
        jpeg = storage.read(field.image.name)
    if hashlib.sha256(jpeg).hexdigest() != field.image_sha256:
        raise Refused("altered", f"The stored photo of field {field.pk} is lost or damaged.")
    part, name = PARTS[field.slide.patient.split], _name(field)
    image = folder / "images" / part / f"{name}.jpg"
    image.parent.mkdir(parents=True, exist_ok=True)
    image.write_bytes(upright_copy(jpeg, field.fingerprint))
    # The largest photos come reduced, while their boxes are at full size.
    width, height = read_frame(image).size
    scales = (width / field.width, height / field.height) * 2
    is_partial, cells, in_batch = field.checked_in is None, [], set()
    for index, cell in enumerate(
        _decided_cells(field) if is_partial else checked_cells(field) or ()
    ):
        box = [value * scale for value, scale in zip(cell.box, scales, strict=True)]
        cells.append(LabelledCell(whole_box(box, width, height), cell.name, cell.stage))
        if is_partial and cell.is_parasite and not cell.singly:
            in_batch.add(index)
    return WrittenField(
        part, name, _patient(field), width, height, tuple(cells), is_partial, frozenset(in_batch)
    )


def _decided_cells(field: Field) -> list[ReadCell]:
    """List a signed field's cells. One that no reviewer decided is unsure, and so is no label."""
    assert field.slide.result
    cells = ReviewState(field.slide.result.reading, [field.pk]).fields[field.pk].cells.values()
    return [
        cell if cell.is_confirmed else cell._replace(name=UNSURE, stage="")
        for cell in cells
        if not (cell.name == REMOVED and cell.is_confirmed) and cell.box
    ]
