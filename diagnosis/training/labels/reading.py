"""Reads a label file: COCO, or a list of counted fields with the centres of their rare cells."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from diagnosis.training.labels.fields import (
    CLASS_NAMES,
    STAGES,
    LabelError,
    LabelledCell,
    LabelledField,
)
from diagnosis.vision.analysis import INFECTED, WHITE_CELL


def read_fields(path: Path) -> list[LabelledField]:
    try:
        document = json.loads(path.read_bytes())
        return (_counted if isinstance(document, list) else _coco)(document, path)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise LabelError(f"{path}: {error!r}") from error


def _coco(document: dict[str, Any], path: Path) -> list[LabelledField]:
    names = {category["id"]: category["name"] for category in document["categories"]}
    cells = defaultdict(list)
    for row in document["annotations"]:
        name = names[row["category_id"]]
        x, y, width, height = row["bbox"]
        box = (x, y, x + width, y + height)
        cells[row["image_id"]].append(
            LabelledCell(box, CLASS_NAMES[name], name if name in STAGES else "")
        )
    return [
        LabelledField(
            path.parent / image["file_name"],
            image.get("patient", Path(image["file_name"]).name),
            tuple(cells[image["id"]]),
        )
        for image in document["images"]
    ]


def _counted(document: list[dict[str, Any]], path: Path) -> list[LabelledField]:
    return [
        LabelledField(
            path.with_suffix("") / row["name"],
            row["patient"],
            tuple(
                LabelledCell((x, y, x, y), label)
                for key, label in (("infected", INFECTED), ("white_cells", WHITE_CELL))
                for x, y in row[key]
            ),
            row["red_cells"],
        )
        for row in document
    ]
