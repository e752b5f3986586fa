"""COCO object detection JSON."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from diagnosis.training.labels import splits
from diagnosis.training.labels.fields import UNSURE, LabelledCell, LabelledField
from diagnosis.training.labels.frames import Frame, not_empty, read_frame
from diagnosis.training.labels.problems import Fault, explain, quote
from diagnosis.training.labels.sets import LabelledSet, patient_of

# Left to right, so that "7" and 7 are one id.
Id = Annotated[int | str, Field(union_mode="left_to_right")]
# Scripts put these beside an annotation's standard keys.
OWN_ATTRIBUTES = ("infected", "parasitized", "stage", "difficult")
SECTIONS = ("images", "annotations", "categories")


class Category(BaseModel):
    id: Id
    name: str


class ImageRecord(BaseModel):
    id: Id
    file_name: str
    width: FiniteFloat | None = None
    height: FiniteFloat | None = None
    patient: str | int | None = None
    white_cells_labelled: bool = True


class Annotation(BaseModel):
    image_id: Id
    category_id: Id
    bbox: Annotated[list[FiniteFloat], Field(min_length=4, max_length=4)]
    iscrowd: bool | None = None
    attributes: dict[str, Any] | None = None


Record = TypeVar("Record", Category, ImageRecord)


@dataclass
class _Image:
    place: str
    path: Path
    patient: str
    frame: Frame
    stored: bool
    cells: list[LabelledCell]
    white_cells_labelled: bool


def read(found: LabelledSet, file: Path, document: Any) -> None:
    for section in SECTIONS:
        if not isinstance(document, dict) or not isinstance(document.get(section), list):
            raise Fault(f'It is not COCO: it has no list named "{section}".')
    categories = _records(found, file, document, "categories", Category)
    names = {category.id: category.name for _, category in categories}
    # None for an image that cannot be used, which is said once and not for each of its cells.
    images: dict[int | str, _Image | None] = {}
    for place, record in _records(found, file, document, "images", ImageRecord):
        images[record.id] = None
        with found.at(file, place):
            images[record.id] = _open(found, file, place, record)

    for index, row in enumerate(document["annotations"]):
        try:  # `found.at` would double the time that this loop takes.
            _annotate(found, file, row, names, images)
        except (Fault, ValidationError) as error:
            found.fail(file, _place("annotations", index, row), explain(error))

    for image in filter(None, images.values()):
        with found.at(file, image.place):
            labelled = LabelledField(
                image.path,
                image.patient,
                tuple(image.cells),
                white_cells_labelled=image.white_cells_labelled,
            )
            found.add(file, labelled, splits.of_file_name(file))


def _place(section: str, index: int, row: Any) -> str:
    has_id = isinstance(row, dict) and isinstance(row.get("id"), int)
    return f"{section}[{index}] (id {row['id']})" if has_id else f"{section}[{index}]"


def _records(
    found: LabelledSet, file: Path, document: dict[str, Any], section: str, shape: type[Record]
) -> Iterator[tuple[str, Record]]:
    ids = set()
    for index, row in enumerate(document[section]):
        place, record = _place(section, index, row), None
        with found.at(file, place):
            record = shape.model_validate(row)
        if record and record.id in ids:
            found.fail(file, place, "An earlier record has the same id.")
        elif record:
            ids.add(record.id)
            yield place, record


def _open(found: LabelledSet, file: Path, place: str, record: ImageRecord) -> _Image:
    path = found.layout.image_named(file, record.file_name)
    frame = read_frame(path)
    stated = (record.width, record.height) if record.width and record.height else None
    stored = found.is_stored_raster(file, place, frame, stated)
    patient = "" if record.patient is None else str(record.patient).strip()
    return _Image(
        place, path, patient or patient_of(path), frame, stored, [], record.white_cells_labelled
    )


def _annotate(
    found: LabelledSet,
    file: Path,
    record: Any,
    names: dict[int | str, str],
    images: dict[int | str, _Image | None],
) -> None:
    row = Annotation.model_validate(record)
    if row.category_id not in names:
        raise Fault(f"No category has the id {quote(row.category_id)}.")
    if row.image_id not in images:
        raise Fault(f"No image has the id {quote(row.image_id)}.")
    x, y, width, height = row.bbox
    box = not_empty((x, y, x + width, y + height))
    if image := images[row.image_id]:
        cell = found.cell(image.frame.place(box, stored=image.stored), names[row.category_id])
        own = {name: record[name] for name in OWN_ATTRIBUTES if name in record}
        cell = found.qualified(file, cell, own | (row.attributes or {}))
        # A crowd is a clump of cells, and no example of one.
        image.cells.append(replace(cell, label=UNSURE, stage="") if row.iscrowd else cell)
