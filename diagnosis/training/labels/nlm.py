"""The label files of the U.S. National Library of Medicine's thin and thick films.

The first line is `cells,width,height`. Each other is `id,class,comment,shape,points,x,y,...`,
in the stored raster, before any EXIF rotation. A circle is its centre, then a point on its rim.
"""

import math
import re
from pathlib import Path

from diagnosis.training.labels.fields import LabelledCell, LabelledField
from diagnosis.training.labels.frames import Frame, not_empty, read_frame
from diagnosis.training.labels.layout import NLM_THICK_LABELS, absolute, fold
from diagnosis.training.labels.pairs import image_of
from diagnosis.training.labels.problems import Fault
from diagnosis.training.labels.sets import LabelledSet, number, patient_of, read_text

# Enough to tell these files from YOLO's, and from a README.
SIGNATURE = re.compile(
    rb'^\W{0,9}\d+, ?\d+, ?\d+[, ]*([\r\n]|$)|[,;\t][ "]?(point|polygon|circle)"?[,;\t]', re.I
)
# How many points each shape may have.
SHAPES = {"point": range(1, 2), "circle": range(2, 3), "polygon": range(3, 10**6)}
# The folders of the thick films' patients, such as TF12_CS34.
THICK_PATIENT = re.compile(r"TF\d+(_\w+)?", re.IGNORECASE)


def read(found: LabelledSet, file: Path) -> LabelledField:
    lines = enumerate(read_text(file).splitlines(), 1)
    rows = [(line, values) for line, text in lines if (values := _values(text))]
    if not rows or len(rows[0][1]) != 3:
        raise Fault("The first line must be the number of cells, width and height, with commas.")
    image = image_of(found, file)
    frame, cells = read_frame(image), []
    with found.at(file, rows[0][0]):
        _check_header(rows[0][1], frame, len(rows) - 1)
    for line, values in rows[1:]:
        with found.at(file, line):
            cells.append(_cell(found, values, frame))
    return LabelledField(image, _patient(file, image), tuple(cells))


def _values(line: str) -> list[str]:
    # A spreadsheet pads short rows with commas, and may quote each value.
    line = line.strip().rstrip(", ")
    return [value.strip().strip('"') for value in line.split(",")] if line else []


def _check_header(values: list[str], frame: Frame, rows: int) -> None:
    count, width, height = map(number, values)
    if (width, height) != frame.stored_size:
        raise Fault(
            "The labels are for an image of {:g}×{:g}, but the image is stored as {}×{}. "
            "Use the original photo.".format(width, height, *frame.stored_size)
        )
    if count != rows:
        raise Fault(f"The file announces {count:g} cells and holds {rows}. Is it whole?")


def _cell(found: LabelledSet, values: list[str], frame: Frame) -> LabelledCell:
    # The comment before the shape is free text, and may hold commas.
    at = next((i for i in range(len(values) - 2, 2, -1) if values[i].lower() in SHAPES), None)
    if at is None:
        raise Fault("A row must be: id, class, comment, a shape, a count, then x and y.")
    count, *numbers = map(number, values[at + 1 :])
    shape = values[at].lower()
    if count % 1 or int(count) not in SHAPES[shape]:
        raise Fault(f"A {shape} cannot have {count:g} points.")
    if len(numbers) != 2 * count or len(numbers) % 2:
        raise Fault(f"The row needs {2 * count:g} coordinates and has {len(numbers)}.")
    xs, ys = numbers[::2], numbers[1::2]
    if shape == "circle":
        radius = math.dist(numbers[:2], numbers[2:])
        xs, ys = ([centre - radius, centre + radius] for centre in numbers[:2])
    box = (min(xs), min(ys), max(xs), max(ys))
    box = box if shape == "point" else not_empty(box)
    return found.cell(frame.place(box, stored=True), values[1])


def _patient(file: Path, image: Path) -> str:
    """Name the patient by the folder, or by the one that holds GT/, such as 142C38P3thinF."""
    folder = absolute(file).parent
    if THICK_PATIENT.fullmatch(folder.name) or fold(folder.parent.name) == NLM_THICK_LABELS:
        return folder.name
    if folder.name.lower() != "gt":
        return patient_of(image)
    numbered = re.match(r"\d*(C\d+)", folder.parent.name)
    return numbered[1] if numbered else folder.parent.name
