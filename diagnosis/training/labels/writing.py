"""Writes the label files of a set whose images are in images/train, images/val and images/test."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from diagnosis.training.labels import splits
from diagnosis.training.labels.classes import EXPORTED, exported_name
from diagnosis.training.labels.fields import LabelledCell

# The parts of a set, under the names that ultralytics knows.
PARTS = {splits.TRAIN: "train", splits.VALIDATION: "val", splits.TEST: "test"}


@dataclass(frozen=True)
class WrittenField:
    part: str
    name: str
    patient: str
    width: int
    height: int
    cells: tuple[LabelledCell, ...]
    # Only some cells were decided. The others are unsure, and a parasite may lie in no box.
    is_partial: bool = False
    # The indices of the parasites that were accepted with their page.
    in_batch: frozenset[int] = frozenset()

    @property
    def image(self) -> str:
        return f"images/{self.part}/{self.name}.jpg"


def write_coco(folder: Path, fields: Sequence[WrittenField]) -> None:
    categories = [{"id": index, "name": name} for index, name in enumerate(EXPORTED, 1)]
    for part in {field.part for field in fields}:
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for image_id, field in enumerate((each for each in fields if each.part == part), 1):
            size = {"width": field.width, "height": field.height}
            images.append(
                {"id": image_id, "file_name": field.image, **size, "patient": field.patient}
            )
            if field.is_partial:
                images[-1]["partial"] = True
            for index, cell in enumerate(field.cells):
                x0, y0, x1, y1 = cell.box
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": image_id,
                        "category_id": _index(cell) + 1,
                        "bbox": [x0, y0, x1 - x0, y1 - y0],
                        "area": (x1 - x0) * (y1 - y0),
                        "iscrowd": 0,
                        **({"in_batch": True} if index in field.in_batch else {}),
                    }
                )
        document = {
            "info": {"description": "Blood films, exported from Smearlab"},
            "images": images,
            "annotations": annotations,
            "categories": categories,
        }
        (folder / f"{part}.json").write_text(json.dumps(document))


def write_yolo(folder: Path, fields: Sequence[WrittenField]) -> None:
    # Ultralytics wants the first two named even where they are empty.
    parts = ["train", "val", *{"test"} & {field.part for field in fields}]
    for part in parts:
        for kind in ("images", "labels"):
            (folder / kind / part).mkdir(parents=True, exist_ok=True)
    for field in fields:
        rows = "".join(_row(cell, field.width, field.height) for cell in field.cells)
        (folder / "labels" / field.part / f"{field.name}.txt").write_text(rows)
    # With no `path`, these are relative to the file, wherever the folder is moved.
    described: dict[str, Any] = {part: f"images/{part}" for part in parts}
    described["names"] = dict(enumerate(EXPORTED))
    if partial := [field.image for field in fields if field.is_partial]:
        described["partial"] = partial
    (folder / "data.yaml").write_text(yaml.safe_dump(described, sort_keys=False))


def _index(cell: LabelledCell) -> int:
    return EXPORTED.index(exported_name(cell.label, cell.stage))


def _row(cell: LabelledCell, width: int, height: int) -> str:
    x0, y0, x1, y1 = cell.box
    shares = ((x0 + x1) / 2 / width, (y0 + y1) / 2 / height, (x1 - x0) / width, (y1 - y0) / height)
    return " ".join([str(_index(cell)), *(f"{share:.6f}" for share in shares)]) + "\n"


WRITERS = {"coco": write_coco, "yolo": write_yolo}
