"""Reads a site's folder for a stream: labelled fields, or single cells to compose fields of."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from diagnosis.training.calibrate import as_field
from diagnosis.training.data.model_boxes import CellBoxer
from diagnosis.training.data.scenes import boxes_red_cells
from diagnosis.training.data.single_cells import read_single_cells
from diagnosis.training.labels.fields import LabelError, LabelledField
from diagnosis.training.labels.reading import holds_fields, read_fields
from diagnosis.training.synthesis.compose import compose_scene
from diagnosis.training.synthesis.sprites import make_donor
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.images import decode, encode
from diagnosis.vision.pipeline import Analyser

FOLDS = 3
FIELDS_A_DONOR = {"train": 2, "test": 1}


@dataclass(frozen=True)
class SiteFolder:
    name: str
    train: list[LabelledField]
    test: list[LabelledField]

    def split(self, fold: int) -> tuple[list[LabelledField], list[LabelledField]]:
        """Training and validation fields. Each patient is validated on in exactly one fold."""
        patients = {field.patient for field in self.train}
        ordered = sorted(patients, key=lambda name: hashlib.sha256(name.encode()).digest())
        held_out = set(ordered[fold::FOLDS])
        return (
            [field for field in self.train if field.patient not in held_out],
            [field for field in self.train if field.patient in held_out],
        )


def read_site(folder: Path, scratch: Path) -> SiteFolder:
    site = SiteFolder(folder.name, *(_side(folder, side, scratch) for side in ("train", "test")))
    patients = {field.patient for field in site.train}
    if len(patients) < FOLDS:
        raise LabelError(f"{folder}: {FOLDS} folds need at least {FOLDS} training patients.")
    if shared := patients & {field.patient for field in site.test}:
        raise LabelError(f"{folder}: patient {min(shared)} is in both train and test.")
    return site


def _side(folder: Path, side: str, scratch: Path) -> list[LabelledField]:
    paths = [folder / f"{side}{suffix}" for suffix in (".json", ".tar.gz", "")]
    path = next(filter(Path.exists, paths), None)
    if path is None:
        raise LabelError(f"{folder} has no {side}.json, {side}.tar.gz or {side} folder.")
    if holds_fields(path):
        fields = read_fields(path, with_test=side == "test")
        return fields if side == "test" or boxes_red_cells(fields) else _with_red_cells(fields)
    return _compose(path, scratch / folder.name / side, FIELDS_A_DONOR[side])


def _with_red_cells(fields: list[LabelledField]) -> list[LabelledField]:
    """Add the starter's boxes of red cells, which are model-labelled, to fields that lack them."""
    starter = Bundle.open(STARTER)
    boxer = CellBoxer(Analyser(starter).graphs.cells, starter.design)
    found = (boxer(decode(field.image.read_bytes()), field.cells) for field in fields)
    return [
        replace(field, cells=each[0]) for field, each in zip(fields, found, strict=True) if each
    ]


def _compose(cells: Path, folder: Path, fields_a_donor: int) -> list[LabelledField]:
    by_patient = defaultdict(list)
    for cell in read_single_cells(cells):
        by_patient[cell.patient].append(cell)
    folder.mkdir(parents=True, exist_ok=True)
    rng, fields = np.random.default_rng(0), list[LabelledField]()
    for patient, own in by_patient.items():
        donor = make_donor(own)
        for _ in range(fields_a_donor if donor.uninfected else 0):
            field, picture = as_field(compose_scene(rng, donor, [], []))
            fields.append(replace(field, image=folder / f"{len(fields)}.jpg", patient=patient))
            fields[-1].image.write_bytes(encode(picture.pixels))
    return fields
