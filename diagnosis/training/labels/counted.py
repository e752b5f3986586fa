"""A JSON list of fields whose red cells were counted, with the centres of the rare cells."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, FiniteFloat, NonNegativeInt

from diagnosis.training.labels import splits
from diagnosis.training.labels.fields import LabelledCell, LabelledField
from diagnosis.training.labels.frames import read_frame
from diagnosis.training.labels.problems import Fault
from diagnosis.training.labels.sets import LabelledSet
from diagnosis.vision.analysis import INFECTED, WHITE_CELL


class CountedField(BaseModel):
    name: str
    patient: str | int
    red_cells: NonNegativeInt
    infected: list[tuple[FiniteFloat, FiniteFloat]]
    white_cells: list[tuple[FiniteFloat, FiniteFloat]] = []


def read(found: LabelledSet, file: Path, document: list[Any]) -> None:
    for index, record in enumerate(document):
        with found.at(file, f"record {index + 1}"):
            row = CountedField.model_validate(record)
            if len(row.infected) > row.red_cells:
                raise Fault("It has more infected cells than red cells, which include them.")
            image = found.layout.image_named(file, row.name)
            frame = read_frame(image)
            cells = tuple(
                LabelledCell(frame.place((x, y, x, y)), label)
                for points, label in ((row.infected, INFECTED), (row.white_cells, WHITE_CELL))
                for x, y in points
            )
            labelled = LabelledField(image, str(row.patient), cells, row.red_cells)
            found.add(file, labelled, splits.of_file_name(file))
