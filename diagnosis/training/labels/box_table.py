"""A CSV file with a row for each box, as the Lacuna malaria set and TensorFlow's tools have."""

import csv
import io
from collections import defaultdict
from functools import cache
from pathlib import Path

from diagnosis.training.labels import splits
from diagnosis.training.labels.fields import LabelledCell, LabelledField
from diagnosis.training.labels.frames import Frame, not_empty, read_frame
from diagnosis.training.labels.problems import Fault
from diagnosis.training.labels.sets import (
    MAX_JSON_BYTES,
    LabelledSet,
    number,
    patient_of,
    read_text,
)

CORNERS = ("xmin", "ymin", "xmax", "ymax")
IMAGE_COLUMNS, CLASS_COLUMNS = ("image_id", "filename", "image"), ("class", "label")
# The class of Lacuna's one row for a photo in which nothing was found.
NEGATIVE = "neg"


def is_box_table(start: bytes) -> bool:
    header = start.lower().partition(b"\n")[0]
    return all(corner.encode() in header for corner in CORNERS)


def read(found: LabelledSet, file: Path) -> None:
    text = read_text(file, MAX_JSON_BYTES)
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=max(",;\t", key=text[:200].count))
    try:
        header = [name.strip().lower() for name in next(rows, [])]
        records = [(rows.line_num, row) for row in rows if any(map(str.strip, row))]
    except csv.Error as error:
        raise Fault(f"The file is not valid CSV: {error}.") from error
    image_column, class_column = (_column(header, *own) for own in (IMAGE_COLUMNS, CLASS_COLUMNS))
    corners = [_column(header, corner) for corner in CORNERS]

    @cache
    def image_named(name: str) -> tuple[Path, Frame]:
        path = found.layout.image_named(file, name)
        return path, read_frame(path)

    @cache
    def is_stored(frame: Frame, width: str, height: str) -> bool:
        stated = (number(width), number(height)) if width and height else None
        return found.is_stored_raster(file, None, frame, stated)

    cells: dict[Path, list[LabelledCell]] = defaultdict(list)
    for line, values in records:
        with found.at(file, line):
            if len(values) != len(header):
                raise Fault(f"The row has {len(values)} values, and the header {len(header)}.")
            row = dict(zip(header, map(str.strip, values), strict=True))
            image, frame = image_named(row[image_column])
            own = cells[image]
            if row[class_column].lower() != NEGATIVE:
                x0, y0, x1, y1 = (number(row[corner]) for corner in corners)
                stored = is_stored(frame, row.get("width", ""), row.get("height", ""))
                box = frame.place(not_empty((x0, y0, x1, y1)), stored=stored)
                own.append(found.cell(box, row[class_column]))
    for image, own in cells.items():
        with found.at(file):
            labelled = LabelledField(image, patient_of(image), tuple(own))
            found.add(file, labelled, splits.of_file_name(file))


def _column(header: list[str], *names: str) -> str:
    if len(present := [name for name in header if name in names]) != 1:
        raise Fault(f"Its first row must name one column {' or '.join(names)}.")
    return present[0]
